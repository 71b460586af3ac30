"""The part of CBOR that the contract uses: definite lengths, and tags only for big integers."""

import datetime
import decimal
import io
import struct
from collections.abc import Mapping, Set
from typing import Any

POSITIVE, NEGATIVE, BYTES, TEXT, LIST, MAP, TAG, SIMPLE = range(8)
CONSTANTS = {20: False, 21: True, 22: None}
FLOAT_FORMATS = {25: ">e", 26: ">f", 27: ">d"}


def head(kind: int, number: int) -> bytes:
    if number < 24:
        return bytes([kind << 5 | number])
    return bytes([kind << 5 | 27]) + number.to_bytes(8)


def encode(value: object, is_lenient: bool = False) -> bytes:
    """With `is_lenient`, a value that CBOR cannot carry goes as its text."""
    match value:
        case None | True | False:
            return head(SIMPLE, 22 if value is None else 20 + value)
        case int():
            kind, size = (POSITIVE, value) if value >= 0 else (NEGATIVE, -1 - value)
            if size < 1 << 64:
                return head(kind, size)
            return head(TAG, 2 + kind) + encode(size.to_bytes((size.bit_length() + 7) // 8))
        case float():
            return b"\xfb" + struct.pack(">d", value)
        case str():
            raw = value.encode(errors="replace" if is_lenient else "strict")
            return head(TEXT, len(raw)) + raw
        case bytes() | bytearray():
            return head(BYTES, len(value)) + bytes(value)
        case Mapping():
            pairs = (encode(part, is_lenient) for pair in value.items() for part in pair)
            return head(MAP, len(value)) + b"".join(pairs)
        case list() | tuple() | Set():
            return head(LIST, len(value)) + b"".join(encode(item, is_lenient) for item in value)
        case datetime.date() | decimal.Decimal():
            return encode(str(value))
    if is_lenient:
        return encode(str(value), is_lenient)

    raise TypeError(f"a value of type {type(value).__name__} cannot leave the plugin")


def decode(raw: bytes) -> Any:
    read = io.BytesIO(raw).read

    def value() -> Any:
        kind, number = divmod(read(1)[0], 32)
        argument = read(1 << number - 24) if number >= 24 else b""
        if kind == SIMPLE:
            return (
                struct.unpack(FLOAT_FORMATS[number], argument)[0] if argument else CONSTANTS[number]
            )
        if argument:
            number = int.from_bytes(argument)
        if kind == TEXT:
            return read(number).decode()
        if kind == MAP:
            return {value(): value() for _ in range(number)}
        if kind == LIST:
            return [value() for _ in range(number)]
        if kind == BYTES:
            return read(number)
        if kind == TAG:
            kind, number = number - 2, int.from_bytes(value())
        return number if kind == POSITIVE else -1 - number

    return value()
