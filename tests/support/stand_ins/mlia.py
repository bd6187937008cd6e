"""Stands in for mlia: takes the flags of `mlia check`, and replays its real output."""

import argparse
import sys
from pathlib import Path

parser = argparse.ArgumentParser(allow_abbrev=False)
parser.add_argument("command", choices=["check"])
parser.add_argument("model", nargs="?", type=argparse.FileType())
parser.add_argument("-t", choices=["neural-technology"], required=True)
for flag in ("--performance", "--json", "--noninteractive"):
    parser.add_argument(flag, action="store_true", required=True)
for flag in ("--profiling-data", "--output-dir"):
    parser.add_argument(flag, type=Path, required=True)
if not (parser.parse_args().profiling_data / "statistics_mode1.bin").exists():
    sys.exit("ConfigurationError: Capture file is missing: statistics_mode1.bin")
print((Path(__file__).parents[2] / "data/traces/mlia/mlia_output_g2.json").read_text())
