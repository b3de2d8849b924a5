"""The last line of a generated file. Its checksum tells an edited file from an old one."""

import hashlib
import re
from dataclasses import dataclass

_STAMP = re.compile(r"^<!-- Written by Wellworn \(([0-9a-f]{12})\)\..*--> *$\n?", re.MULTILINE)


@dataclass(frozen=True)
class Stamp:
    checksum: str
    is_intact: bool


def digest(content: str | bytes, size: int = 6) -> str:
    """The same whichever line ends git checked the content out with."""
    data = content.encode() if isinstance(content, str) else content
    return hashlib.blake2b(data.replace(b"\r\n", b"\n"), digest_size=size).hexdigest()


def stamped(text: str, advice: str) -> tuple[str, str]:
    """The text with its stamp, and the checksum in it."""
    checksum = digest(without_stamp(text).rstrip())
    return f"{text}\n<!-- Written by Wellworn ({checksum}). {advice} -->\n", checksum


def find(text: str) -> Stamp | None:
    if not (checksums := _STAMP.findall(text)):
        return None
    return Stamp(checksums[-1], checksums[-1] == digest(without_stamp(text).rstrip()))


def without_stamp(text: str) -> str:
    return _STAMP.sub("", text)
