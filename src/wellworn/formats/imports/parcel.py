"""The files of an import as one zip archive, for a store on another machine.

Each file keeps its name and place, so it is reported and recognised as if it were read directly.
"""

import shutil
import zipfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import IO

import msgspec

from wellworn.errors import InvalidInput
from wellworn.formats.imports.detect import read_source
from wellworn.formats.imports.items import Skipped
from wellworn.formats.imports.sources import MAX_FILES, Allowance, Source, explained, find_sources
from wellworn.formats.imports.timestamps import AmbiguousDates

_INDEX = "index.json"
_MAX_INDEX_BYTES = 64 * 2**20


class _Listed(msgspec.Struct):
    """A file. Unless it was skipped, its bytes are the member named by its position."""

    name: str
    place: bytes = b""
    is_named: bool = False
    skipped: str | None = None


def pack(path: Path, format: str | None, target: IO[bytes]) -> None:
    """A file that cannot be imported is listed with the reason, and its bytes stay behind."""
    index: list[_Listed] = []
    with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for source in find_sources(path, avoid=()):
            if isinstance(source, Skipped):
                index.append(_Listed(source.origin, skipped=source.reason))
                continue
            try:
                read_source(source, format)
                member = archive.open(str(len(index)), "w", force_zip64=True)
                with member, explained(), source.opener() as content:
                    shutil.copyfileobj(content, member)
            except (InvalidInput, AmbiguousDates) as error:
                index.append(_Listed(source.name, skipped=str(error).rstrip(".")))
            else:
                place = source.place.encode(errors="surrogatepass")
                index.append(_Listed(source.name, place, source.is_named))
        archive.writestr(_INDEX, msgspec.json.encode(index))


def unpack(parcel: IO[bytes]) -> Iterator[Source | Skipped]:
    """No name in it is used as a path."""
    try:
        with explained():
            archive = zipfile.ZipFile(parcel)
            with archive.open(_INDEX) as listing:
                index = msgspec.json.decode(listing.read(_MAX_INDEX_BYTES), type=list[_Listed])
        allowance = Allowance()
        found: list[Source | Skipped] = []
        for number, file in enumerate(index):
            if file.skipped is not None:
                found.append(Skipped(file.name, file.skipped))
                continue
            opener = partial(archive.open, archive.getinfo(str(number)))
            place = file.place.decode(errors="surrogatepass")
            found.append(Source(file.name, place, opener, file.is_named, allowance))
    except (ValueError, KeyError, RuntimeError) as error:
        raise InvalidInput(f"This upload is not what `Memory.ingest` sends: {error}.") from None
    if len(found) > MAX_FILES:
        raise InvalidInput(f"This upload holds over {MAX_FILES:,} files. Import it in parts.")
    with archive:
        yield from found
