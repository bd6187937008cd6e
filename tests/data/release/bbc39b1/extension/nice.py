from pytest_edgeperf.extend import BoardKind, ChildProcess, Setting, hookimpl


class Nice:
    default_python = "python3"

    def __init__(self, settings):
        self.niceness = settings.niceness

    def start(self, script):
        return ChildProcess(["nice", "-n", str(self.niceness), "sh", "-c", script])

    def disconnect(self):
        """There is no link to drop."""

    close = disconnect


@hookimpl
def edgeperf_board_kinds():
    return [BoardKind("nice", Nice, [Setting("niceness", int, default=10)])]
