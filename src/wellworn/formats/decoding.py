"""Text from a file's bytes, in whatever encoding an editor or a spreadsheet saved it."""

import codecs
import re
from collections.abc import Iterable
from itertools import chain

from wellworn.errors import InvalidInput

# UTF-32's marks come first, because they begin with UTF-16's.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
)
_SAMPLE_BYTES = 64 * 1024
_CONTROL = bytes([*range(7), *range(14, 26), *range(28, 32)])
_HIGH_RUN = re.compile(rb"[\x80-\xff]+")
_LEGACY = ("cp1251", "koi8_r", "cp1253", "cp1255", "cp1256", "cp932", "gb18030", "big5", "cp949")


def decode(data: bytes, name: str) -> str:
    try:
        return data.decode(encoding_of([data]), errors="replace")
    except InvalidInput as error:
        raise InvalidInput(f"{name!r} cannot be read: {error}.") from None


def encoding_of(chunks: Iterable[bytes]) -> str:
    """Reads the whole file, since its first accent may come on the last line."""
    chunks = iter(chunks)
    head = next(chunks, b"")
    if declared := _by_mark(head) or _wide_without_mark(head):
        for _ in chunks:  # The caller's limit on size applies to every file.
            pass
        return declared
    if len(head) - len(head.translate(None, _CONTROL)) > len(head) / 50:
        raise InvalidInput("it is not text")
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    good = bad = 0
    sample = b""
    for chunk in chain([head], chunks):
        text = decoder.decode(chunk)
        wrong = text.count("\ufffd") - chunk.count("\ufffd".encode())
        good += len(text) - len(text.encode("ascii", "ignore")) - wrong
        bad += wrong
        if wrong > 0 and len(sample) < _SAMPLE_BYTES:
            sample += b"\n".join(line for line in chunk.split(b"\n") if not line.isascii())
    return "utf-8" if good >= bad else _legacy(sample[:_SAMPLE_BYTES])


def _by_mark(head: bytes) -> str | None:
    return next((encoding for mark, encoding in _MARKS if head.startswith(mark)), None)


def _wide_without_mark(head: bytes) -> str | None:
    even, odd = head[:4096:2], head[1:4096:2]
    for zeros, letters, encoding in (odd, even, "utf-16-le"), (even, odd, "utf-16-be"):
        if zeros.count(0) > len(zeros) / 2 and letters.count(0) < len(letters) / 20:
            return encoding
    return None


def _legacy(sample: bytes) -> str:
    """Western text has its accents one or two at a time. Other scripts have whole words of them."""
    runs = [len(run) for run in _HIGH_RUN.findall(sample)]
    if sum(runs) <= 2 * len(runs):
        return "cp1252"
    from charset_normalizer import from_bytes

    guess = from_bytes(sample, cp_isolation=list(_LEGACY)).best()
    if guess is None:
        raise InvalidInput("its encoding cannot be told; save it as UTF-8")
    return guess.encoding
