"""`_lzma`, which can be imported, and can only tell that data is of another format."""

from ._bz2 import BZ2Compressor, BZ2Decompressor

FORMAT_AUTO, FORMAT_XZ, FORMAT_ALONE, FORMAT_RAW = range(4)
LZMACompressor = _encode_filter_properties = _decode_filter_properties = BZ2Compressor


class LZMAError(Exception):
    pass


class LZMADecompressor(BZ2Decompressor):
    magic, invalid = (b"\xfd7zXZ", b"\x5d\0\0"), LZMAError
