import json
import sys

from pytest_edgeperf.cli import main
from tests.support.server import free_port


def test_doctor_tells_working_runtimes_from_absent_ones(project, sshd, capsys):
    keys = {"runtimes": {"litert": "2.4.1"}, "python": sys.executable}
    project.configure(pi=sshd.settings() | keys)
    assert main(["doctor", "pi", "--json"]) == 0
    checks = {check["topic"]: check for check in json.loads(capsys.readouterr().out)["checks"]}
    assert (checks["connection"]["status"], checks["litert"]["status"]) == ("ok", "ok")
    assert checks["litert"]["found"] == "ai_edge_litert 2.4.1, and it traces ops"
    assert 'runtimes = { onnxruntime = "' in checks["onnxruntime"]["advice"]
    assert "a fixed workload changes by" in checks["noise"]["found"]


def test_doctor_exits_2_for_a_board_that_cannot_be_reached(project, capsys):
    assert main(["doctor", f"ssh://pi@127.0.0.1:{free_port()}"]) == 2
    assert "Connection refused" in capsys.readouterr().err
