"""Text from a file's bytes, in whatever encoding an editor or a spreadsheet saved it."""

import codecs
import re
from collections.abc import Iterable
from contextlib import suppress

from wellworn.errors import InvalidInput

# The encodings that files are still saved in. Where two read equally well, the earlier wins.
_ENCODINGS = [
    *("utf_8", "utf_16", "utf_32", "cp1252", "cp1250", "iso8859_2", "cp1251", "koi8_r", "cp1253"),
    *("cp1254", "cp1255", "cp1256", "cp932", "euc_jp", "gb18030", "big5", "cp949"),
    *("utf_16_le", "utf_16_be"),
]
_SAMPLE_BYTES = 16 * 1024
_BEYOND_ASCII = re.compile(rb"[\x80-\xff]")
_CONTROL = re.compile(rb"[\x00-\x08]")


def decode(data: bytes, name: str) -> str:
    try:
        return data.decode(encoding_of([data]), errors="replace")
    except InvalidInput as error:
        raise InvalidInput(f"{name!r} cannot be read: {error}.") from None


def encoding_of(chunks: Iterable[bytes]) -> str:
    """UTF-8 if the file is that, else charset-normalizer's answer. It consumes every chunk."""
    sample = _sample(chunks)
    # Left to guess, the library misreads some short UTF-8 files, even with a byte order mark.
    with suppress(UnicodeDecodeError):
        codecs.getincrementaldecoder("utf-8")().decode(sample)
        if len(_CONTROL.findall(sample)) <= len(sample) / 3:  # UTF-16 can be valid as UTF-8 too.
            return "utf-8-sig"

    from charset_normalizer import from_bytes

    matches = from_bytes(sample, steps=32, cp_isolation=_ENCODINGS, preemptive_behaviour=False)
    ranked = [
        (match.chaos, -match.coherence, _ENCODINGS.index(name), name)
        for match in matches
        if str(match).strip("\0")  # A crash can leave a file of zeros.
        for name in match.could_be_from_charset
    ]
    if not ranked:
        raise InvalidInput("it is not text, or its encoding cannot be told; save it as UTF-8")
    return min(ranked)[-1]


def _sample(chunks: Iterable[bytes]) -> bytes:
    """Whole characters from where the text leaves ASCII, which may be its last line."""
    sample = b""
    for chunk in chunks:
        if not sample.isascii():
            sample += chunk[: max(0, _SAMPLE_BYTES - len(sample))]
        elif not chunk.isascii() and (first := _BEYOND_ASCII.search(chunk)):
            start = max(0, first.start() - 64) // 4 * 4
            sample = chunk[start : start + _SAMPLE_BYTES]
        else:
            sample = sample or chunk[:_SAMPLE_BYTES]
    if len(sample) < _SAMPLE_BYTES:
        return sample
    # No encoding has a character that goes on after a low byte at a multiple of four.
    ends = (end for end in range(_SAMPLE_BYTES, _SAMPLE_BYTES // 2, -4) if sample[end - 1] < 0x30)
    return sample[: next(ends, _SAMPLE_BYTES)]
