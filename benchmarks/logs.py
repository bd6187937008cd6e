"""A log with a line of JSON for each trial, from which a benchmark goes on where it stopped."""

import json


def read(log):
    if not log.exists():
        return []
    return [json.loads(line) for line in log.read_text().splitlines()]


def append(log, *trials):
    with log.open("a") as file:
        file.writelines(f"{json.dumps(trial)}\n" for trial in trials)
