import pytest


def pytest_addoption(parser):
    parser.addoption(
        "--variant",
        choices=["xnnpack", "slow", "fallback"],
        default="xnnpack",
        help="stand in a changed model for the usual one, to see what a failure looks like",
    )


@pytest.fixture
def mobilenet(request):
    """In a real project this is one file, which changes from commit to commit."""
    return f"models/mv2_{request.config.getoption('variant', 'xnnpack')}.pte"
