import pytest


def pytest_addoption(parser):
    parser.addoption(
        "--planted",
        action="store_true",
        help="stand in changed models for the usual ones, to see what failures look like",
    )


# In a real project each of these is one file, which changes from commit to commit.
@pytest.fixture
def mobilenet(request):
    return f"models/mv2_{'slow' if request.config.getoption('planted', False) else 'xnnpack'}.pte"


@pytest.fixture
def backbone(request):
    planted = request.config.getoption("planted", False)
    return f"models/mv2_{'fallback' if planted else 'xnnpack'}.pte"
