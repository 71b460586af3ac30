"""`_bz2`, which can be imported, and can only tell that data is of another format."""

from typing import NoReturn

from ... import _call


class BZ2Compressor:
    def __init__(self, *_: object, **__: object) -> None:
        _call.refuse("cannot compress with bzip2 or xz, which needs C")


class BZ2Decompressor:
    eof, needs_input, unused_data = False, True, b""
    magic: tuple[bytes, ...] = (b"BZh",)
    invalid: type[Exception] = OSError

    def __init__(self, *_: object, **__: object) -> None:
        """There is nothing to set up."""

    def decompress(self, data: bytes, max_length: int = -1) -> NoReturn:
        # `tarfile` tries each format in turn.
        if not bytes(data).startswith(self.magic):
            raise self.invalid("Invalid data stream")
        _call.refuse("cannot unpack bzip2 or xz, which needs C")
