"""Defaults from outside the program: environment variables, then the TOML settings file."""

import os
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import platformdirs

from wellworn.errors import InvalidInput
from wellworn.settings import Settings

_MAX_FILE_BYTES = 1024 * 1024


@dataclass(frozen=True)
class Environment:
    db: str
    llm: str | None
    embedder: str | None
    settings: Settings


def settings_file() -> Path:
    named = os.environ.get("WELLWORN_CONFIG")
    return Path(named or platformdirs.user_config_path("wellworn") / "settings.toml").expanduser()


def read_environment() -> Environment:
    path = settings_file()
    table = _read_table(path) if os.environ.get("WELLWORN_CONFIG") or path.is_file() else {}

    def choice(name: str) -> str | None:
        written = table.pop(name, None)
        if written is not None and not isinstance(written, str):
            raise InvalidInput(f"{path}: {name} must be a string in quotes.")
        return os.environ.get(f"WELLWORN_{name.upper()}") or written

    db = choice("db") or str(platformdirs.user_data_path("wellworn") / "memory.db")
    llm, embedder = choice("llm"), choice("embedder")
    try:
        return Environment(db, llm, embedder, Settings().updated(table))
    except InvalidInput as error:
        raise InvalidInput(f"{path}: {error}") from error


def _read_table(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > _MAX_FILE_BYTES:
            raise InvalidInput(f"{path} is over 1 MB, too large for a settings file.")
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, UnicodeDecodeError, tomllib.TOMLDecodeError, RecursionError) as error:
        raise InvalidInput(
            f"The settings file {path} cannot be read: {error}. Correct it, as TOML in UTF-8."
        ) from error
