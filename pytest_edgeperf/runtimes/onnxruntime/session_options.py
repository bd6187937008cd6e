"""The argument `session_options`, checked and sorted by how ONNX Runtime takes each option."""

import difflib
from collections.abc import Mapping

from pytest_edgeperf.extend import Argument, UsageError, suggest
from pytest_edgeperf.runtimes.onnxruntime.driver import SessionOptions

ARGUMENT = Argument(
    "session_options", "options", "an option of ONNX Runtime's session", option="--session-option"
)

_SWITCHES = (
    "enable_cpu_mem_arena",
    "enable_mem_pattern",
    "enable_mem_reuse",
    "use_deterministic_compute",
)
_COUNTS = ("inter_op_num_threads",)
# For each attribute that is an enum: by a short name, the member.
_MEMBERS = {
    "graph_optimization_level": {
        "disable": "ORT_DISABLE_ALL",
        "basic": "ORT_ENABLE_BASIC",
        "extended": "ORT_ENABLE_EXTENDED",
        "all": "ORT_ENABLE_ALL",
    },
    "execution_mode": {"sequential": "ORT_SEQUENTIAL", "parallel": "ORT_PARALLEL"},
}
_AS_DIGIT = {"true": "1", "false": "0", "1": "1", "0": "0"}
# ONNX Runtime ignores a key that it does not know, so one that is nearly one of these is refused.
_COMMON_KEYS = (
    "session.intra_op.allow_spinning",
    "session.inter_op.allow_spinning",
    "session.force_spinning_stop",
    "session.disable_prepacking",
    "session.set_denormal_as_zero",
)
_NEARLY_THE_SAME = 0.9


def read_session_options(given: Mapping[str, str]) -> SessionOptions:
    options = SessionOptions(attributes={}, entries={})
    for name, text in given.items():
        if "." in name:
            _check_key(name, text)
            options["entries"][name] = _AS_DIGIT.get(text.lower(), text)
        else:
            options["attributes"][name] = _attribute(name, text)
    return options


def _check_key(key: str, text: str) -> None:
    if key in _COMMON_KEYS:
        _switch(key, text)
    elif near := difflib.get_close_matches(key.lower(), _COMMON_KEYS, 1, _NEARLY_THE_SAME):
        raise UsageError(
            f"ONNX Runtime would ignore the session option {key!r}. Is it {near[0]!r}?"
        )


def _switch(name: str, text: str) -> bool:
    if text.lower() not in _AS_DIGIT:
        raise UsageError(f"the session option {name} is True or False")
    return _AS_DIGIT[text.lower()] == "1"


def _attribute(name: str, text: str) -> bool | int | str:
    if name in _SWITCHES:
        return _switch(name, text)
    if name in _COUNTS:
        if not text.isdecimal():
            raise UsageError(f"the session option {name} is a whole number")
        return int(text)
    if name == "intra_op_num_threads":
        raise UsageError("pass threads= in place of the session option intra_op_num_threads")
    if name not in _MEMBERS:
        near = suggest(name, [*_SWITCHES, *_COUNTS, *_MEMBERS, *_COMMON_KEYS])
        raise UsageError(f"{name!r} is no session option that can be set. {near}")
    # The enum's own member reads as GraphOptimizationLevel.ORT_ENABLE_ALL.
    word = text.rpartition(".")[2].lower()
    for short_name, member in _MEMBERS[name].items():
        if word in (short_name, member.lower()):
            return member
    raise UsageError(f"the session option {name} is one of {', '.join(_MEMBERS[name])}")
