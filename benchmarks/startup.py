"""What the plugin costs a suite that does not use it: python -m benchmarks.startup"""

import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.processes import EDGEPERF, in_turn
from benchmarks.rules import print_row

# Other plugins would make pytest slower, and so flatter the ratio.
BARE = [sys.executable, "-m", "pytest", "-q", "--disable-plugin-autoload"]
COMMANDS = {
    "pytest alone": BARE,
    "with this plugin": [*BARE, "-p", "edgeperf"],
    "with pytest-benchmark": [*BARE, "-p", "benchmark"],
    "with both": [*BARE, "-p", "benchmark", "-p", "edgeperf"],
    "edgeperf --help": [EDGEPERF, "--help"],
}


def main():
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "test_plain.py").write_text("def test_plain():\n    assert 1 + 1 == 2\n")
        costs = in_turn(COMMANDS, 80, cwd=folder)
    print_row("Command", "Median ms", "Of pytest alone")
    for name, own in costs.items():
        ratio = np.median(own[:, 0] / costs["pytest alone"][:, 0])
        print_row(name, f"{1000 * np.median(own[:, 0]):.0f}", f"{ratio:.3f}")


if __name__ == "__main__":
    main()
