"""Shell scripts, which are written for their readers and sent without what only readers need.

Each has to work in dash, in busybox's ash, and in Android's mksh with toybox.
"""


def compact(source: str) -> str:
    """Return a script without its comment lines, empty lines and indentation.

    A long script takes one more round trip to start. The lines are not parsed, so none of them may
    be part of a here-document.
    """
    lines = []
    for line in source.splitlines():
        statement = line.strip()
        if statement and not statement.startswith("#"):
            lines.append(f"{statement}\n")
    return "".join(lines)
