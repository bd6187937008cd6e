"""A board's clocks, temperature, throttling and load, read around each round."""

import itertools
import re
from dataclasses import dataclass, field, replace

from pytest_edgeperf.boards.posix.shell import Result

_TAG = "edgeperf-health"
# Shell built-ins only, but for the two vendor tools: this runs twice in every round.
# A Jetson's PMIC-Die is no sensor, and always reads 100 degrees.
_READ = f"""
say() {{ {{ read value rest <"$2"; }} 2>/dev/null && echo "{_TAG} $1 $value"; }}
health() {{
  echo; echo "{_TAG} reading -"
  say load /proc/loadavg
  for each in /sys/devices/system/cpu/cpufreq/policy*; do
    say governor "$each/scaling_governor"; say khz "$each/scaling_cur_freq"
  done
  for each in /sys/class/thermal/thermal_zone*; do
    value=; {{ read value <"$each/type"; }} 2>/dev/null
    [ "$value" = PMIC-Die ] || say millidegrees "$each/temp"
  done
  for each in /sys/class/thermal/cooling_device*; do
    {{ read value <"$each/type"; }} 2>/dev/null || continue
    case $value in *cpufreq*) say cooling "$each/cur_state";; esac
  done
  command -v vcgencmd >/dev/null && echo "{_TAG} pi $(vcgencmd get_throttled 2>/dev/null)"
  command -v dumpsys >/dev/null &&
    echo "{_TAG} android $(dumpsys thermalservice 2>/dev/null | grep 'Thermal Status')"
}}
"""
_PI_BITS = ("under-voltage", "a capped frequency", "throttling", "the soft temperature limit")


@dataclass(frozen=True)
class Health:
    """At the end of a round. What a board does not tell is None."""

    governor: str | None
    #: Of the fastest cluster, and of the hottest zone.
    mhz: float | None
    celsius: float | None
    load: float | None
    #: Why the round ran at less than full speed, if it did.
    throttled: str | None
    #: Whether the board has any way to tell that.
    tells_throttling: bool = field(default=False, compare=False)


#: A script that takes one more reading, between two rounds of one command.
READING = f"{_READ}health >&2"


def watched(script: str) -> str:
    """The script, with a reading on stderr before and after it."""
    return f"{_READ}health >&2; ({script}); status=$?; health >&2; exit $status"


def split_health(result: Result) -> tuple[Result, list[Health]]:
    """The result of a watched script without its readings, and the health between each two."""
    readings: list[dict[str, list[str]]] = []
    for key, value in re.findall(rf"^{_TAG} (\w+) (.*)$", result.stderr, re.MULTILINE):
        readings += [{}] if key == "reading" or not readings else []
        readings[-1].setdefault(key, []).append(value)
    stderr = re.sub(rf"\n(?={_TAG} reading)|^{_TAG} (.*)\n?", "", result.stderr, flags=re.MULTILINE)
    spans = list(itertools.pairwise(readings)) or [(next(iter(readings), {}),) * 2]
    return replace(result, stderr=stderr), [_health(*span) for span in spans]


def _health(before: dict[str, list[str]], after: dict[str, list[str]]) -> Health:
    def highest(key: str, scale: float = 1) -> float | None:
        numbers = [float(text) for text in after.get(key, ()) if re.fullmatch(r"-?\d+\.?\d*", text)]
        return max(numbers) / scale if numbers else None

    return Health(
        governor=", ".join(dict.fromkeys(after.get("governor", ()))) or None,
        mhz=highest("khz", 1000),
        celsius=highest("millidegrees", 1000),
        load=highest("load"),
        throttled=_throttling(before, after),
        tells_throttling=any(
            re.search(r"\d", "".join(after.get(key, ()))) for key in ("pi", "android", "cooling")
        ),
    )


def _throttling(before: dict[str, list[str]], after: dict[str, list[str]]) -> str | None:
    def number(reading: dict[str, list[str]], key: str) -> int:
        found = re.findall(r"0x[0-9a-fA-F]+|\d+", " ".join(reading.get(key, ())))
        return max((int(text, 16 if "x" in text else 10) for text in found), default=0)

    was, now = number(before, "pi"), number(after, "pi")
    # The low bits are the present. The high ones stay set, so only a new one is of this round.
    bits = was | now | (now & ~was) >> 16
    causes = [f"the Pi reports {text}" for bit, text in enumerate(_PI_BITS) if bits >> bit & 1]
    if status := max(number(before, "android"), number(after, "android")):
        causes.append(f"Android's thermal status is {status}")
    if number(before, "cooling") or number(after, "cooling"):
        causes.append("the kernel is limiting the CPU's clock to cool it")
    return "; ".join(causes) or None
