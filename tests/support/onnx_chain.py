"""Writes an ONNX model that is a chain of small ops. Field numbers are those of onnx.proto."""

_FLOAT = 1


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


def _value(name):
    shape = _field(1, _field(1, 8))
    tensor_type = _field(1, _FLOAT) + _field(2, shape)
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
