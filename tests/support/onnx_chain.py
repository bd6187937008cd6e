"""Writes small ONNX models, such as a chain of ops. Field numbers are those of onnx.proto."""

_FLOAT = 1
_TYPES = {"float32": _FLOAT, "int64": 7, "string": 8}


def write_chain(path, length, prefix):
    nodes = b""
    for index in range(length):
        tensors = _field(1, f"t{index}") + _field(2, f"t{index + 1}")
        operator = "Cos" if index % 2 else "Sin"
        nodes += _field(1, tensors + _field(3, f"{prefix}{index}") + _field(4, operator))
    ends = _field(11, _value("t0")) + _field(12, _value(f"t{length}"))
    graph = nodes + _field(2, "chain") + ends
    ir_version = _field(1, 8)
    opset = _field(8, _field(2, 17))
    path.write_bytes(ir_version + _field(7, graph) + opset)
    return path


def write_graph(path, nodes, inputs, outputs=("y",)):
    """`nodes` are made by `node`, and `inputs` gives the type and the shape of each by its name."""
    graph = b"".join(nodes) + _field(2, "graph")
    for name, (dtype, shape) in inputs.items():
        graph += _field(11, _value(name, _TYPES[dtype], shape))
    for name in outputs:
        graph += _field(12, _field(1, name))
    path.write_bytes(_field(1, 8) + _field(7, graph) + _field(8, _field(2, 17)))
    return path


def node(operator, reads, write, attribute=b""):
    tensors = b"".join(_field(1, name) for name in reads.split()) + _field(2, write)
    return _field(1, tensors + _field(3, f"/{write}") + _field(4, operator) + attribute)


def constant(name, array, location=None):
    """A Constant node. With a `location`, its data is in that file beside the model."""
    tensor = b"".join(_field(1, size) for size in array.shape) + _field(2, _TYPES[str(array.dtype)])
    if location:
        tensor += _field(13, _field(1, "location") + _field(2, location)) + _field(14, 1)
    else:
        tensor += _field(9, array.tobytes())
    return node(
        "Constant", "", name, _field(5, _field(1, "value") + _field(5, tensor) + _field(20, 4))
    )


def _value(name, dtype=_FLOAT, sizes=(8,)):
    dimensions = (_field(2 if isinstance(size, str) else 1, size) for size in sizes)
    shape = b"".join(_field(1, dimension) for dimension in dimensions)
    tensor_type = _field(1, dtype) + _field(2, shape)
    return _field(1, name) + _field(2, _field(1, tensor_type))


def _field(number, value):
    if isinstance(value, int):
        return _varint(number << 3) + _varint(value)
    data = value.encode() if isinstance(value, str) else value
    return _varint(number << 3 | 2) + _varint(len(data)) + data


def _varint(number):
    data = bytearray()
    while number >= 0x80:
        data.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes([*data, number])
