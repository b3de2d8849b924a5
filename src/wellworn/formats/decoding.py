"""Text from the bytes of a small file, in whatever encoding an editor saved it."""

import codecs
from contextlib import suppress

from wellworn.errors import InvalidInput

# UTF-32's marks come first, because they begin with UTF-16's.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def decode(data: bytes, name: str) -> str:
    encoding = next((encoding for mark, encoding in _MARKS if data.startswith(mark)), None)
    for candidate in [encoding] if encoding else ["utf-8-sig", "cp1252"]:
        with suppress(UnicodeDecodeError):
            if "\0" not in (text := data.decode(candidate)):
                return text
    raise InvalidInput(f"{name!r} is not text in a known encoding. Save it as UTF-8.")
