"""Scenarios whose scripts a test writes on the spot."""

import textwrap

IDLE = "def run(models, phase):\n    pass\n"
#: Scripts with no models would get every runtime of the board.
NO_RUNTIMES = {"runtimes": {}}


def write_script(folder, text, name="steps.py"):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"import os, time\nimport numpy as np\n{textwrap.dedent(text)}")
    return path


def write_baselines(profiler):
    """Do what the plugin does once an updating test has passed."""
    for path, staged in profiler.baselines.staged.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(staged.text)
