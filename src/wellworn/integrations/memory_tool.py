"""A backend for Anthropic's memory tool that keeps its files in an Agent Memory directory."""

import os
import shutil
from typing import TYPE_CHECKING

from wellworn.base import forks
from wellworn.base.checks import checked_text
from wellworn.directory import editing, layout
from wellworn.directory.layout import MAX_FILE_BYTES, Folder, check_visible
from wellworn.errors import InvalidInput, NotFound, WellwornError, needs_extra
from wellworn.text import markers, secrets

with needs_extra("anthropic"):
    from anthropic.lib.tools import BetaAbstractMemoryTool, BetaFunctionToolResultType, ToolError
    from anthropic.types.beta import (
        BetaMemoryTool20250818Command,
        BetaMemoryTool20250818CreateCommand,
        BetaMemoryTool20250818DeleteCommand,
        BetaMemoryTool20250818InsertCommand,
        BetaMemoryTool20250818RenameCommand,
        BetaMemoryTool20250818StrReplaceCommand,
        BetaMemoryTool20250818ViewCommand,
    )
    from pydantic import TypeAdapter, ValidationError

if TYPE_CHECKING:
    from wellworn.memory import Memory

ROOT = "/memories"
MAX_VIEW_CHARACTERS = 16_000

_COMMAND: TypeAdapter[BetaMemoryTool20250818Command] = TypeAdapter(BetaMemoryTool20250818Command)


class MemoryTool(BetaAbstractMemoryTool):
    """Anthropic's memory tool, on a memory directory.

    Pass it in `tools` to the SDK's tool runner, or `call` it with a `tool_use` block's input.

    The directory stays valid: folders get their indexes, and an edit that would break the format is
    refused with the reason.

    Args:
        directory: Where the files are kept. It is made if it is missing.
        memory: A local store to sync the directory with around each command. The model then sees
            what the store has learned, and what the model writes can be recalled.

    Raises:
        ToolError: From a command that is malformed or fails. Its message is for the model.
    """

    def __init__(self, directory: str | os.PathLike[str], memory: "Memory | None" = None) -> None:
        super().__init__()
        self._folder = Folder(directory)
        self._folder.root.mkdir(parents=True, exist_ok=True)
        self._memory = memory
        self._lock = forks.Lock()
        if memory is None and not any(self._folder.root.iterdir()):
            editing.refresh_indexes(self._folder)

    def call(self, input: object) -> BetaFunctionToolResultType:
        try:
            command = _COMMAND.validate_python(input)
        except ValidationError as error:
            faults = (f"{' '.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors())
            raise ToolError(f"This is not a memory command. {'; '.join(faults)}.") from error
        return self.execute(command)

    def execute(self, command: BetaMemoryTool20250818Command) -> BetaFunctionToolResultType:
        try:
            with self._lock:
                if command.command == "view":
                    self._sync()
                    return self.view(command)
                return "\n".join([str(super().execute(command)), *self._tidy(command)])
        except WellwornError as error:
            raise ToolError(str(error)) from error
        except OSError as error:
            raise ToolError(f"The {command.command} failed: {error.strerror}.") from error

    def view(self, command: BetaMemoryTool20250818ViewCommand) -> str:
        path = self._relative(command.path)
        if self._folder.locate(path).is_dir():
            return self._view_folder(path)
        lines = _lines(self._folder.read(path))
        first, last = _line_range(command.view_range, len(lines))
        numbered = [f"{number:6}\t{lines[number - 1]}" for number in range(first, last + 1)]
        more = "Pass view_range to read on."
        return _fitted([f"{command.path}, with line numbers:", *numbered], more)

    def create(self, command: BetaMemoryTool20250818CreateCommand) -> str:
        self._save(self._below_root(command.path), _storable(command.file_text))
        return f"Wrote {command.path}."

    def str_replace(self, command: BetaMemoryTool20250818StrReplaceCommand) -> str:
        path, old = self._below_root(command.path), command.old_str
        text = self._folder.read(path)
        if not old or old not in text:
            raise InvalidInput(f"old_str is not in {command.path}. View it, and copy the text.")
        if text.find(old) != text.rfind(old):
            lines = ", ".join(map(str, _lines_holding(text, old)))
            raise InvalidInput(f"old_str occurs more than once (lines {lines}). Give more of it.")
        self._save(path, text.replace(old, _storable(command.new_str or "")))
        return f"Edited {command.path} at line {_lines_holding(text, old)[0]}."

    def insert(self, command: BetaMemoryTool20250818InsertCommand) -> str:
        path = self._below_root(command.path)
        lines = _lines(self._folder.read(path))
        if not 0 <= command.insert_line <= len(lines):
            raise InvalidInput(f"insert_line must be from 0 to {len(lines)} in {command.path}.")
        lines.insert(command.insert_line, _storable(command.insert_text).removesuffix("\n"))
        self._save(path, "\n".join(lines) + "\n")
        return f"Inserted after line {command.insert_line} of {command.path}."

    def delete(self, command: BetaMemoryTool20250818DeleteCommand) -> str:
        path = self._existing(command.path)
        editing.check_edit(self._folder, {}, removed=path)
        place = self._folder.locate(path)
        if place.is_dir():
            shutil.rmtree(place)
        else:
            place.unlink()
        return f"Deleted {command.path}."

    def rename(self, command: BetaMemoryTool20250818RenameCommand) -> str:
        source, target = self._existing(command.old_path), self._below_root(command.new_path)
        old, new = self._folder.locate(source), self._folder.locate(target)
        if editing.is_generated(self._folder, source):
            raise InvalidInput(f"{command.old_path} lists its folder. Move the folder instead.")
        if new.exists() and not (old.is_file() and editing.is_generated(self._folder, target)):
            raise InvalidInput(f"{command.new_path} already exists. Choose another name.")
        if new.is_relative_to(old):
            raise InvalidInput(f"{command.old_path} cannot be moved into itself.")
        moved = self._moved(source, target)
        editing.check_edit(self._folder, moved, removed=source)
        new.parent.mkdir(parents=True, exist_ok=True)
        old.replace(new)
        for path in filter(layout.is_skill, moved):
            self._folder.write(path, moved[path])
        return f"Renamed {command.old_path} to {command.new_path}."

    def _moved(self, source: str, target: str) -> dict[str, str]:
        """The files that a rename would make, with the text of each that the format governs."""
        is_folder = self._folder.locate(source).is_dir()
        if is_folder and layout.is_index(target):
            raise InvalidInput(f"{layout.INDEX} is the name of an index. Choose another name.")
        moved = {}
        for old in self._folder.walk(source).files if is_folder else [source]:
            new = target + old.removeprefix(source)
            text = self._folder.read(old) if layout.is_markdown(new) else ""
            if layout.is_core(new) and not layout.is_core(old):
                self._check_core_fits(new, len(text))
            if not editing.is_generated(self._folder, old):
                moved[new] = editing.with_skill_name(text, new) if layout.is_skill(new) else text
        return moved

    def _relative(self, given: str) -> str:
        if given != ROOT and not given.startswith(f"{ROOT}/"):
            raise InvalidInput(f"A path must start with {ROOT}, unlike {given!r:.200}.")
        parts = [part for part in given.removeprefix(ROOT).split("/") if part not in ("", ".")]
        path = "/".join(parts)
        check_visible(path)
        # On Windows and macOS, memory.md is the index. It is so here too, unless that file exists.
        is_like_index = layout.file_name(path).casefold() == layout.INDEX.casefold()
        if is_like_index and path not in self._folder.walk(layout.parent(path), depth=1).files:
            return layout.join(layout.parent(path), layout.INDEX)
        return path

    def _below_root(self, given: str) -> str:
        if not (path := self._relative(given)):
            raise InvalidInput(f"{ROOT} itself cannot be changed. Give a path inside it.")
        return path

    def _existing(self, given: str) -> str:
        path = self._below_root(given)
        if not self._folder.locate(path).exists():
            raise NotFound(f"There is no {given}. View {ROOT} to see what there is.")
        return path

    def _view_folder(self, path: str) -> str:
        listing = self._folder.walk(path, depth=2)
        sizes = {f"{name}/": "-" for name in listing.folders}
        sizes |= {name: _size(status.st_size) for name, status in listing.files.items()}
        # Shallow entries come first, so that a cut never hides a folder.
        names = sorted(sizes, key=lambda name: (name.rstrip("/").count("/"), name))
        heading = f"{ROOT}/{path}, two levels deep:" if names else f"{ROOT}/{path} is empty."
        entries = (f"{sizes[name]}\t{ROOT}/{name}" for name in names)
        return _fitted([heading, *entries], "View one folder to see the rest.")

    def _save(self, path: str, text: str) -> None:
        if len(text.encode()) > MAX_FILE_BYTES:
            raise InvalidInput(f"A file holds at most {MAX_FILE_BYTES:,} bytes. Split it.")
        if layout.is_core(path):
            self._check_core_fits(path, len(text))
        text = editing.without_stamp(text)
        editing.check_edit(self._folder, {path: text})
        self._folder.write(path, text)

    def _check_core_fits(self, path: str, size: int) -> None:
        root_files = filter(layout.is_core, self._folder.walk(depth=1).files)
        sizes = {name: len(self._folder.read(name)) for name in root_files}
        grows = size > sizes.pop(path, 0)
        if grows and size + sum(sizes.values()) > layout.MAX_CORE_CHARACTERS:
            raise InvalidInput(
                f"Files directly in {ROOT} are always in context, and may total "
                f"{layout.MAX_CORE_CHARACTERS:,} characters. Put this in a folder instead."
            )

    def _tidy(self, command: BetaMemoryTool20250818Command) -> list[str]:
        """Brings the indexes in line with an edit. Returns what the model should know."""
        given = (getattr(command, name, None) for name in ("path", "old_path", "new_path"))
        edited = [self._relative(path) for path in given if path]
        if any(editing.is_within(path, layout.SKILLS) for path in edited):
            editing.remove_empty_skills(self._folder)
        if self._memory is None:
            return editing.refresh_indexes(self._folder, edited)
        return self._sync()

    def _sync(self) -> list[str]:
        """Returns what the model should know about how its edit was taken."""
        if self._memory is None:
            return []
        report = self._memory.sync(self._folder.root)
        return [f"{notice.path}: {notice.message}" for notice in report.conflicts]


def _storable(text: str) -> str:
    return secrets.mask(markers.strip_contexts(checked_text(text, "The text")))


def _lines(text: str) -> list[str]:
    return text.removesuffix("\n").split("\n") if text else []


def _line_range(wanted: list[int] | None, count: int) -> tuple[int, int]:
    if wanted is None:
        return 1, count
    if len(wanted) == 2:
        first, last = wanted[0], count if wanted[1] == -1 else min(wanted[1], count)
        if 1 <= first <= last:
            return first, last
    raise InvalidInput(f"view_range must be two line numbers from 1 to {count}; -1 is the last.")


def _lines_holding(text: str, part: str, limit: int = 10) -> list[int]:
    lines: list[int] = []
    position = -1
    while len(lines) < limit and (position := text.find(part, position + 1)) >= 0:
        lines.append(text.count("\n", 0, position) + 1)
    return sorted(set(lines))


def _fitted(lines: list[str], more: str) -> str:
    text = "\n".join(lines)
    if len(text) <= MAX_VIEW_CHARACTERS:
        return text
    notice = f"\n[Cut short. {more}]"
    cut = text[: MAX_VIEW_CHARACTERS - len(notice)]
    return (cut.rpartition("\n")[0] if cut.count("\n") > 1 else cut) + notice


def _size(size: int) -> str:
    return f"{size}B" if size < 1024 else f"{size / 1024:.1f}K"
