"""ETDumps of any size. As in the runtime's, a kernel is two events and no name is shared."""

import struct

import numpy as np

_VTABLES = struct.pack(
    "<4H6H4H10H",
    *(8, 12, 4, 8),  # the root
    *(12, 12, 4, 0, 0, 8),  # a block
    *(6, 8, 4, 0),  # an event
    *(20, 32, 4, 8, 12, 0, 0, 0, 16, 24),  # its times
)
_ROOT, _BLOCK, _EVENT, _TIMES = 12, 20, 32, 40
_ROW = np.dtype(
    [
        *((name, "<i4") for name in ("vtable", "link", "own_vtable", "to_name", "chain", "at")),
        *(("start", "<i8"), ("end", "<i8"), ("size", "<u4"), ("name", "S36")),
    ]
)


def write_etdump(path, names, instructions, inferences, spans):
    """`spans(n)` gives the starts and ends, in ns, of the events of inference n."""
    count, first = len(names), 76 + 4 * inferences
    size = 28 + count * (4 + _ROW.itemsize)
    rows = np.zeros(count, _ROW)
    rows["link"], rows["to_name"], rows["at"] = 4, 28, instructions
    rows["name"], rows["size"] = names, list(map(len, names))
    slots = (4 * count + (_ROW.itemsize - 4) * np.arange(count)).astype("<u4").tobytes()
    with path.open("wb") as file:
        file.write(struct.pack("<II4s", first + inferences * size - 4, 56, b"ED00") + _VTABLES)
        file.write(struct.pack("<4I", 60 - _ROOT, 0, 4, inferences))
        file.write((4 * inferences + (size - 4) * np.arange(inferences)).astype("<u4").tobytes())
        for inference in range(inferences):
            at = first + inference * size
            places = at + 28 + 4 * count + _ROW.itemsize * np.arange(count)
            rows["vtable"], rows["own_vtable"] = places - _EVENT, places + 8 - _TIMES
            rows["start"], rows["end"] = spans(inference)
            file.write(struct.pack("<4I8sI", at - _BLOCK, 8, 16, 7, b"Execute", count))
            file.write(slots + rows.tobytes())
    return path


def write_kernels(path, ops, inferences, slow=None, seed=0):
    """Kernels of about 20 us, of which the one at the index `slow` takes 2% of the whole more."""
    kinds = ["convolution", "add", "relu", "permute_copy", "addmm"]
    names = [n for op in range(ops) for n in (f"native_call_{kinds[op % 5]}.out", "OPERATOR_CALL")]
    rng = np.random.default_rng(seed)

    def spans(_):
        times = rng.integers(20_000, 21_000, ops) + 400 * ops * (np.arange(ops) == slow)
        ends = times.cumsum()
        return np.append(np.repeat(ends - times, 2), 0), np.append(np.repeat(ends, 2), ends[-1])

    instructions = np.append(np.repeat(np.arange(ops), 2), -1)
    return write_etdump(path, [*names, "Method::execute"], instructions, inferences, spans)
