"""The hidden `.wellworn` folder: what Markdown cannot say. All that is read here is untrusted.

Every file has one entry a line and tolerates repeats, so git can merge two copies by union.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Annotated, TypeVar

import msgspec
from msgspec import Meta, Struct

from wellworn.directory import layout
from wellworn.directory.layout import check_visible
from wellworn.errors import InvalidInput
from wellworn.records import KINDS, Kind

_FORMAT = 1
MANIFEST = f"{layout.SIDECAR}/manifest.jsonl"
TOMBSTONES = f"{layout.SIDECAR}/tombstones.jsonl"
RECORDS = f"{layout.SIDECAR}/records"
LOCK = f"{layout.SIDECAR}/.lock"
GIT_FILES = {
    f"{layout.SIDECAR}/.gitignore": ".lock\n",
    f"{layout.SIDECAR}/.gitattributes": "*.jsonl merge=union linguist-generated\n",
}

MAX_FILE_BYTES = 256_000_000
_MAX_SALTS = 64
_SHARD_BYTES = 1_000_000

Id = Annotated[str, Meta(pattern=r"\A[A-Za-z0-9_-]{1,64}\Z")]
Hex = Annotated[str, Meta(pattern=r"\A(?:[0-9a-f]{2}){1,32}\Z")]
Text = Annotated[str, Meta(max_length=2_000)]
_T = TypeVar("_T")

_LEADING_ID = re.compile(rb'^\{"id": ?"([A-Za-z0-9_-]{1,64})"', re.MULTILINE)


class ManifestHeader(Struct, frozen=True, tag="directory"):
    format: int
    kinds: tuple[Kind, ...]


class GeneratedFile(Struct, frozen=True, tag="page", omit_defaults=True):
    """A generated file, with enough of what it said to tell what a person changed."""

    path: Text
    checksum: Hex
    topic: Text = ""
    """Empty for an index."""
    title: Text = ""
    summary: Text = ""
    blocks: str = ""
    """A digest of each block in order. One that can be edited is followed by `:` and an id."""

    def parts(self) -> list[tuple[str, str]]:
        """Each block's digest, and the id of the record that it shows or else ""."""
        return [block.partition(":")[::2] for block in self.blocks.split()]


class AuthoredFile(Struct, frozen=True, tag="file"):
    """A file that someone else wrote, as it was when it was last read into record `id`."""

    path: Text
    digest: Hex
    id: Id
    text: Hex
    """A digest of the record's text at that time."""


class Tombstone(Struct, frozen=True, omit_defaults=True):
    salt: Hex | None = None
    mark: Hex | None = None


@dataclass
class Manifest:
    kinds: tuple[Kind, ...] = KINDS
    pages: list[GeneratedFile] = field(default_factory=list)
    authored: list[AuthoredFile] = field(default_factory=list)

    @classmethod
    def decode(cls, data: bytes) -> "Manifest":
        _check_format(data)
        entries = list(decode_lines(data, MANIFEST, _MANIFEST_LINE))
        headers = [entry for entry in entries if isinstance(entry, ManifestHeader)]
        for entry in entries:
            if not isinstance(entry, ManifestHeader):
                check_visible(entry.path)
        return cls(
            # After a merge, the narrower choice stands: it may be keeping transcripts private.
            tuple(kind for kind in KINDS if all(kind in header.kinds for header in headers)),
            [entry for entry in entries if isinstance(entry, GeneratedFile)],
            [entry for entry in entries if isinstance(entry, AuthoredFile)],
        )

    def encode(self) -> bytes:
        entries: list[GeneratedFile | AuthoredFile] = [*self.pages, *self.authored]
        return encode_lines(
            [ManifestHeader(_FORMAT, self.kinds), *sorted(entries, key=lambda e: e.path)]
        )


_MANIFEST_LINE: msgspec.json.Decoder[ManifestHeader | GeneratedFile | AuthoredFile] = (
    msgspec.json.Decoder(ManifestHeader | GeneratedFile | AuthoredFile)
)


def _check_format(manifest: bytes) -> None:
    found = re.findall(rb'"format": ?(\d{1,9})', manifest[:1_000])
    if not found:
        raise InvalidInput(
            f"{MANIFEST} does not open with its format. Restore it from version control, or "
            "delete it: the records beside it are still read."
        )
    if (newest := max(map(int, found))) > _FORMAT:
        raise InvalidInput(
            f"This directory has sidecar format {newest}, and this Wellworn reads up to {_FORMAT}. "
            "Upgrade Wellworn."
        )


def decode_lines(data: bytes, path: str, decoder: msgspec.json.Decoder[_T]) -> Iterator[_T]:
    for number, line in enumerate(data.removeprefix(b"\xef\xbb\xbf").splitlines(), 1):
        try:
            if line.strip():
                yield decoder.decode(line)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise damaged(f"{path}, line {number},", error) from error


def damaged(place: str, cause: Exception) -> InvalidInput:
    return InvalidInput(
        f"{place} is damaged: {str(cause).rstrip('.'):.300}. Restore it from version control, or "
        "delete that line."
    )


def encode_lines(entries: Iterable[object]) -> bytes:
    return msgspec.json.Encoder().encode_lines(entries)


def decode_tombstones(data: bytes) -> tuple[set[bytes], set[bytes]]:
    """The salts and the marks."""
    entries = list(decode_lines(data, TOMBSTONES, msgspec.json.Decoder(Tombstone)))
    salts = {bytes.fromhex(entry.salt) for entry in entries if entry.salt}
    if len(salts) > _MAX_SALTS:
        raise InvalidInput(f"{TOMBSTONES} has over {_MAX_SALTS} salts. Restore an earlier copy.")
    return salts, {bytes.fromhex(entry.mark) for entry in entries if entry.mark}


def encode_tombstones(salts: Iterable[bytes], marks: Iterable[bytes]) -> bytes:
    return encode_lines(
        [
            *(Tombstone(salt=salt.hex()) for salt in sorted(salts)),
            *(Tombstone(mark=mark.hex()) for mark in sorted(marks)),
        ]
    )


def is_shard(path: str) -> bool:
    return path.startswith(f"{RECORDS}/") and path.endswith(".jsonl")


def shard_topic(path: str) -> str:
    return path.removeprefix(f"{RECORDS}/").partition(".")[0]


def shard_ids(data: bytes) -> list[str]:
    """The ids in a shard, without decoding it."""
    return [found.decode() for found in _LEADING_ID.findall(data)]


def shards(topic: str, lines: Iterable[bytes]) -> dict[str, bytes]:
    """A topic's records by path, in files of about a megabyte."""
    parts: list[bytearray] = []
    for line in lines:
        if not parts or len(parts[-1]) > _SHARD_BYTES:
            parts.append(bytearray())
        parts[-1] += line + b"\n"
    return {
        f"{RECORDS}/{topic}{f'.{number}' if number > 1 else ''}.jsonl": bytes(part)
        for number, part in enumerate(parts, 1)
    }
