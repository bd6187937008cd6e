"""False greens and lost data under injected faults: python -m benchmarks.faults LOG [FAULTS]"""

import itertools
import json
import sys
import tempfile
from collections import Counter
from pathlib import Path

import pytest

from benchmarks.logs import read
from benchmarks.rules import print_row
from tests.support.records import use_lfs
from tests.support.team import Team


def main(log, wanted=1000):
    """A breach of a rule ends it, with the seed."""
    log = Path(log)
    use_lfs(pytest.MonkeyPatch())
    for seed in itertools.count(len(read(log))):
        counts = sum(map(Counter, read(log)), Counter())
        if sum(n for name, n in counts.items() if name.startswith("faults")) >= int(wanted):
            break
        print(f"seed {seed}", file=sys.stderr)
        with tempfile.TemporaryDirectory() as folder, log.open("a") as file:
            print(json.dumps(Team(Path(folder), seed).work(80)), file=file)
    for name, count in sorted(counts.items()):
        print_row(name, count)


if __name__ == "__main__":
    main(*sys.argv[1:])
