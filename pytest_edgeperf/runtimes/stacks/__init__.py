"""Native call profiles captured elsewhere: collapsed stacks, and pprof's and perf's tables."""

import re
from collections import Counter

from pytest_edgeperf.extend import NativeProfile, Profile, TraceFile, hookimpl

_NEAREST = "pprof names stripped code after the nearest symbol, so some names may be wrong."
_FLAT = "This table has no stacks, so each function's share is its own alone."


@hookimpl(trylast=True)
def edgeperf_read_trace(trace: TraceFile) -> Profile | None:
    text = trace.text
    notes = ["A native call profile has shares of samples, and no ops or times."]
    stacks: Counter[str] = Counter()
    whole = True
    if total := re.search(r"^Total: (\d+) samples", text, re.MULTILINE):
        row = r"^[ \t]*(\d+)(?:[ \t]+[\d.]+%){2}[ \t]+\d+[ \t]+[\d.]+% (.+)$"
        for count, function in re.findall(row, text, re.MULTILINE):
            stacks[function.strip()] += int(count)
        whole, notes = stacks.total() == int(total[1]), [*notes, _FLAT, _NEAREST]
    elif re.search(r"^# +Overhead .*Symbol", text, re.MULTILINE):
        row = r"^[ \t]*([\d.]+)% +\S+ +(\S+) +\[.\] (.+)$"
        for share, library, function in re.findall(row, text, re.MULTILINE):
            name = f"[{library}]" if function.startswith("0x") else function.strip()
            stacks[name] += round(100 * float(share))
        whole, notes = stacks.total() > 9900, [*notes, _FLAT, "Counts are hundredths of a percent."]
    else:
        lines = [line.strip().rpartition(" ") for line in text.split("\n") if line.strip()]
        if not all(count.isdecimal() for *_, count in lines) or ";" not in text:
            return None
        for stack, _, count in lines:
            stacks[re.sub(r"<[0-9a-f]{8,16}>|\[inline\]", "", stack)] += int(count)
        notes += [_NEAREST] if re.search("<[0-9a-f]{8,16}>", text) else []
    if not stacks.total():
        return None
    trace.takes("a native call profile")
    return Profile(
        runtime="native",
        ops=(),
        total=None,
        traced_total=None,
        native=NativeProfile(+stacks),
        cut_short=not whole,
        notes=tuple(notes),
    )
