pytest_plugins = ["pytester", "tests.support.fixtures", "tests.support.traces"]
