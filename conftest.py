pytest_plugins = [
    "pytester",
    "tests.support.fixtures",
    "tests.support.live",
    "tests.support.traces",
]
