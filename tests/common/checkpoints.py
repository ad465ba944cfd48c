"""Writes SavedModels with one variable, so that tests need no TensorFlow."""

import struct

from graph_defs import Raw, node, placeholder, shape, strings


def varint(number):
    return bytes([number]) if number < 128 else bytes([number % 128 + 128]) + varint(number // 128)


def field(number, value):
    if isinstance(value, int):
        return varint(8 * number) + varint(value)
    return varint(8 * number + 2) + varint(len(value)) + value


def masked_checksum(data):
    total = 0xFFFFFFFF
    for byte in data:
        total ^= byte
        for _ in range(8):
            total = total // 2 ^ total % 2 * 0x82F63B78
    total ^= 0xFFFFFFFF
    return struct.pack("<I", ((total >> 15 | total << 17) + 0xA282EAD8) % 2**32)


def table(entries):
    """In LevelDB's format, with one block of data."""
    content = b""

    def add_block(pairs):
        nonlocal content
        block = b"".join(b"\0" + varint(len(k)) + varint(len(v)) + k + v for k, v in pairs)
        block += struct.pack("<II", 0, 1)
        handle = varint(len(content)) + varint(len(block))
        content += block + b"\0" + masked_checksum(block + b"\0")
        return handle

    data = add_block(sorted(entries.items()))
    footer = add_block([]) + add_block([(b"\xff", data)])
    return content + footer.ljust(40, b"\0") + struct.pack("<Q", 0xDB4775248B80FB57)


def entry(sizes):
    """Of floats."""
    return field(1, 1) + field(2, b"".join(field(2, field(1, size)) for size in sizes))


def save_checkpoint(folder, values, parts):
    """Of the variable "w". A part has a start and a length below 64 for each axis, or None for all
    of one. Each goes into a shard of its own."""
    entries = {b"": field(1, len(parts)), b"w": entry(values.shape)}
    for shard, part in enumerate(parts):
        piece = values[tuple(slice(each[0], sum(each)) if each else slice(None) for each in part)]
        data = piece.tobytes()
        (folder / f"variables.data-{shard:05}-of-{len(parts):05}").write_bytes(data)
        extents = [field(1, each[0]) + field(2, each[1]) if each else b"" for each in part]
        entries[b"w"] += field(7, b"".join(field(1, extent) for extent in extents))
        numbers = bytes(128 + number for each in part for number in each or (0, -1))
        place = field(3, shard) + field(5, len(data)) + b"\x35" + masked_checksum(data)
        entries[b"\0w\0\1\1" + bytes([len(part)]) + numbers] = entry(piece.shape) + place
    (folder / "variables.index").write_bytes(table(entries))


def save_folder(nncc, graph, values, parts, signature=""):
    folder = nncc.folder / "saved"
    (folder / "variables").mkdir(parents=True, exist_ok=True)
    save_checkpoint(folder / "variables", values, parts)
    (folder / "saved_model.pbtxt").write_text(
        f"saved_model_schema_version: 1 meta_graphs {{ graph_def {{ {graph} }} {signature} }}"
    )
    return "saved"


def save_model(nncc, values, parts, sizes, wanted="", outputs='name: "y:0"'):
    """y = x + w, where w has `sizes`, and is restored as `wanted` says."""
    nodes = [
        placeholder("x", sizes),
        node("w", "VariableV2", dtype=Raw("type: DT_FLOAT")),
        node("y", "Add", "x", "w"),
        strings("names", "w"),
        strings("parts", wanted),
        node("restored", "RestoreV2", "names", "names", "parts"),
        node("assign", "Assign", "w", "restored"),
    ]
    ports = (
        'inputs { key: "x" value { name: "x:0" dtype: DT_FLOAT tensor_shape '
        f'{shape(sizes)} }} }} outputs {{ key: "y" value {{ {outputs} }} }}'
    )
    signature = f'signature_def {{ key: "serving_default" value {{ {ports} }} }}'
    return save_folder(nncc, "".join(nodes), values, parts, signature)
