"""Vela's three reports: the table of layers, the summary, and what it printed."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

from pytest_edgeperf.extend import Profile, Samples, TraceError
from pytest_edgeperf.formats.ethos_u import Estimate, estimated_profile, npu_call
from pytest_edgeperf.formats.sheet import Record, Sheet, has_columns
from pytest_edgeperf.formats.text import cleaned

_TARGET = {
    "accelerator_configuration": "Accelerator configuration",
    "system_config": "System configuration",
    "memory_mode": "Memory mode",
}
_UNLISTED = "any operators on the CPU, which only Vela's log lists: keep it beside this file"
_SMALL = 2**24

Row = dict[str, str]


@dataclass(frozen=True)
class Reports:
    """Each is empty where it is not at hand."""

    layers: str = ""
    summary: str = ""
    log: str = ""


def kind_of(text: str) -> str | None:
    """Which field of Reports a text is."""
    if "Network summary for " in text or "\nPerformance for NPU " in text:
        return "log"
    if has_columns(text, "NNG Operator", "Op Cycles"):
        return "layers"
    return "summary" if has_columns(text, "accelerator_configuration", "nn_tops") else None


def gather(path: Path, text: str) -> Reports | None:
    """The reports in a folder, or one report and those of the same network beside it."""
    own = {kind: text} if (kind := kind_of(text)) else {}
    if not (own or path.is_dir()):
        return None
    folder = path if path.is_dir() else path.parent
    names = [file.name for file in folder.glob("*.csv")] if path.is_dir() else [path.name]
    networks = [m[1] for name in names if (m := re.match(r"(.+?)_(per-layer|summary_)", name))]
    if len(set(networks)) > 1 or networks[2:]:
        raise TraceError(f"{path.name} holds Vela's reports of several networks: name one file")
    logged = re.search(r"Network summary for (.+)", text)
    network = logged[1].strip() if logged else next(iter(networks), None)
    for file in sorted(folder.iterdir()) if network else ():
        table = file.name.startswith((f"{network}_per-layer", f"{network}_summary_"))
        if (table or file.suffix in (".txt", ".log")) and 0 < file.stat().st_size < _SMALL:
            other = cleaned(file.read_text("utf-8-sig", "replace")) if file.is_file() else ""
            if (kind := kind_of(other)) and (table or f"summary for {network}\n" in other):
                own.setdefault(kind, other)
    return Reports(**own) if own else None


def read_reports(reports: Reports, name: str) -> Profile:
    summary, total = _summary(reports)
    if reports.layers:
        sheet = Sheet(reports.layers, "NNG Operator")
        rows = [_with_numbers(row, sheet) for row in sheet.records()]
    else:
        rows = _logged_rows(reports.log)
    target = "/".join(filter(None, map(summary.get, _TARGET)))
    software = {"target": target} if target else {}
    if not rows:
        logged = re.search(r"^Total cycles +(\d+) cycles/batch", reports.log, re.MULTILINE)
        if not (total := total or (logged and float(logged[1]))):
            raise TraceError(f"{name} has no cycles: it is cut short, or nothing runs on the NPU")
        whole = Samples.of([total])
        ops = (npu_call("network", total),)
        bare = Profile(runtime="vela", unit="cycles", ops=ops, total=whole, traced_total=whole)
        counted = re.search(r"CPU operators = (\d+)", reports.log)
        left_out = f"the operators on the CPU ({counted[1]})" if counted else _UNLISTED
        all_on_npu = counted and not int(counted[1])
        return replace(
            bare, exact=True, left_out=None if all_on_npu else left_out, software=software
        )
    estimates = list(map(_estimate, rows))
    # The older table has no rows for the CPU. Where the newer has, the log also lists fused ops.
    listed = "Target" in rows[0] or "CPU operators = " in reports.log
    if "Target" not in rows[0]:
        on_cpu = re.findall(r"^\s*CPU: (\w+) = (.*?) \((?:in|out)puts", reports.log, re.MULTILINE)
        stated = re.search(r"CPU operators = (\d+)", reports.log)
        on_cpu += [("unnamed", "")] * ((int(stated[1]) if stated else 0) - len(on_cpu))
        estimates += [Estimate(op, tensor, None) for op, tensor in on_cpu[:10_000]]
    profile = estimated_profile(estimates, _checked_total(rows, total, reports), "vela")
    return replace(profile, software=software, left_out=profile.left_out if listed else _UNLISTED)


def _summary(reports: Reports) -> tuple[Row, float | None]:
    if reports.summary:
        sheet = Sheet(reports.summary, "accelerator_configuration")
        (row,) = sheet.records()
        # The total is the last cell, so nothing else would show that it lost digits.
        total, by_time = sheet.number(row["cycles_total"]), sheet.number(row["inference_time"])
        if abs(total - by_time * sheet.number(row["core_clock"])) > 1 + total / 20:
            raise ValueError("its total does not agree with its inference time")
        return row, total
    found = {key: re.search(rf"{title} +(\S+)\n", reports.log) for key, title in _TARGET.items()}
    return {key: match[1] for key, match in found.items() if match}, None


def _with_numbers(row: Record, sheet: Sheet) -> Row:
    share = row["Network% (cycles)" if "Network% (cycles)" in row else "Network%"]
    names = "Original Operator", "NNG Operator", "Name", "Target"
    numbers = {"Op Cycles": str(sheet.number(row["Op Cycles"])), "%": str(sheet.number(share))}
    return {key: row[key] for key in names if key in row} | numbers


def _logged_rows(log: str) -> list[Row]:
    rows = []
    for cells in map(str.split, log.split("\n")):
        target = {"Target": cells.pop(2)} if cells[2:3] in (["NPU"], ["CPU"]) else {}
        if len(cells) > 14 and all(re.fullmatch(r"[\d.]+", cell) for cell in cells[2:14]):
            keys = "Original Operator", "NNG Operator", "Op Cycles", "%", "Name"
            values = *cells[:2], *cells[4:6], " ".join(cells[14:])
            rows.append(dict(zip(keys, values, strict=True)) | target)
    return rows


def _estimate(row: Row) -> Estimate:
    if row.get("Target", "").upper() == "CPU":
        return Estimate(row["Original Operator"], row["Name"], None)
    return Estimate(row["NNG Operator"], row["Name"], float(row["Op Cycles"]))


def _checked_total(rows: list[Row], total: float | None, reports: Reports) -> float | None:
    """None if rows are missing. Each row's percentage is of the total, which may be less."""
    cycles, shares = (sum(float(row[key]) for row in rows) for key in ("Op Cycles", "%"))
    if not reports.layers and "NPU operators = " not in reports.log:
        return None
    if reports.layers and shares < 99.999:
        return None
    # Rows for the CPU hold no cycles, so the percentages do not show that they are missing.
    on_cpu = sum(row.get("Target") == "CPU" for row in rows)
    if "Target" in rows[0] and reports.log.count("CPU: Passthrough") > on_cpu:
        return None
    if total and cycles and abs(total * shares / cycles - 100) > 0.5:
        raise ValueError("its summary and its layers are not from the same compilation")
    if total is None and cycles:
        return cycles if abs(shares - 100) < 0.5 else round(100 * cycles / shares)
    return total or 0
