"""Reading data files, compressed or not."""

import gzip
import json
import lzma
from pathlib import Path


def read_text(path: Path) -> str:
    opener = {".gz": gzip.open, ".xz": lzma.open}.get(path.suffix, open)
    with opener(path, "rt", encoding="utf-8-sig") as file:
        return file.read()


def read_objects(path: Path) -> list[dict]:
    """The objects of a JSON array or of JSON Lines."""
    text = read_text(path)
    if text.lstrip().startswith("["):
        return json.loads(text)
    return [json.loads(line) for line in text.split("\n") if line.strip()]


def read_json(path: Path):
    return json.loads(read_text(path))
