"""Stands in for ExecuteNetwork: takes the flags in its real help, and replays its real output."""

import os
import re
import sys
from pathlib import Path

HELP = Path(__file__).parents[2] / "data" / "traces" / "armnn" / "help_23.08.txt"

takes_value = {}
for short, long, value in re.findall(r"^  (-\w)?,? +(--[\w-]+)( arg)?", HELP.read_text(), re.M):
    takes_value |= dict.fromkeys(filter(None, [short, long]), bool(value))
words = iter(sys.argv[1:])
given = {}
for word in words:
    if word not in takes_value:
        sys.exit(f"Fatal: Option '{word}' does not exist")
    given[word] = next(words) if takes_value[word] else True
for file in [given["-m"], *filter(None, given.get("-d", "").split(","))]:
    if not os.path.isfile(file):
        sys.exit(f"Fatal: Cannot find the file ({file})")
with open(os.environ["RECORD"], "a") as record:
    print(*sys.argv[1:], file=record)
output = Path(os.environ["STAND_IN"]).read_text()
if "-e" not in given:
    output = re.sub(r"(?ms)^\{$.*?^\}$", "", output)
print(output)
sys.exit("Fatal: " in output)
