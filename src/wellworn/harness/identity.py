"""Decides which project a folder is, and so which scope it gets.

Whatever a folder says of itself can be forged: its remote, its commits, any file in it. So a folder
joins a known project only on what this machine vouches for, or on the user's word. Above all, that
is a file's change time, which the system sets and no archive or copy can bring along.

The known folders are listed in a file on this machine, so the store may be anywhere.
"""

import hashlib
import logging
import os
import re
import secrets
import shlex
import stat
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count, islice
from pathlib import Path

import msgspec
from platformdirs import user_data_path

from wellworn.base.checks import MAX_LABEL_CHARS
from wellworn.errors import InvalidInput

_PREFIX = "project:"
_TOKEN = ".git/wellworn-id"
_LOG_LINE = re.compile(r".*?> (\d+) [-+]\d{4}\t(.*)")
_MAX_READ_BYTES = 2**16

_log = logging.getLogger("wellworn")


class Identity(msgspec.Struct):
    """A folder that has been seen."""

    path: str
    """As a file URL, which any path can be written as."""
    own: str
    """The scope named after the place where it was first seen."""
    scope: str
    """Where its memory goes: `own`, unless it has joined another project."""
    since: float = 0
    """When it was first seen at this path."""
    token: str = ""
    """A random secret, also kept in the repository's `.git`."""
    inode: int = 0
    witness: str = ""
    """A file inside it, by which it is recognised after a move."""
    stamp: str = ""
    """The witness's inode and change time."""
    origin: str = ""
    """The remote that it was cloned from or pushed to, on this machine."""
    claimed: str = ""
    """The remote in its settings, which proves nothing."""
    resembles: str = ""
    """The scope of a project that it looks like, until the user has said whether it is."""

    @property
    def earlier(self) -> tuple[str, ...]:
        """What it learned before it joined a project stays readable from this folder."""
        return () if self.own == self.scope else (self.own,)

    @property
    def notice(self) -> str:
        """For the user's eyes, not the model's."""
        if not self.resembles:
            return ""
        return (
            "This folder looks like a project that Wellworn knows, but has a separate memory. "
            f"If it is yours, run here: wellworn setup --same-as {shlex.quote(self.resembles)} "
            "(or `--same-as .` to keep it apart)."
        )


def identify(start: Path, at: float | None = None) -> Identity:
    """The project that holds the folder `start`, or that held it at the time `at`.

    Usually this reads a few small files and writes none. It never runs git.
    """
    top = _main_worktree(work_tree(start))
    try:
        known = _load()
    except InvalidInput as error:
        _log.warning("%s", error)
        return Identity(top.as_uri(), _name(top), _name(top))
    name = _name(top)
    first = next((entry for entry in known if entry.own == name), None)
    if not top.is_dir():
        return _last_at(known, top) or first or Identity(top.as_uri(), name, name)
    found = _recognised(known, top)
    if not found or found != _refreshed(found, top):
        try:
            with _editing() as known:
                found = _entered(known, top)
        except OSError:  # Where nothing can be written, a folder goes by its path.
            found = _entered(known, top)
    return first if first and at and at < found.since and found.own != name else found


def scope_named(name: str) -> str:
    """The scope of a folder, present or gone. A project's scope stands for itself."""
    return name if name.startswith(_PREFIX) else identify(Path(name).expanduser()).scope


def is_known(scope: str) -> bool:
    return any(entry.scope == scope for entry in _load())


def join(start: Path, scope: str | None) -> Identity:
    """The user's word that a folder is the project with this scope. `None` sets it apart."""
    with _editing() as known:
        entry = _entered(known, _main_worktree(work_tree(start)))
        entry.scope, entry.resembles = scope or entry.own, ""
    return entry


def state_folder() -> Path:
    return Path(os.environ.get("WELLWORN_SESSIONS") or user_data_path("wellworn")).expanduser()


# The rule.


def _recognised(known: list[Identity], top: Path) -> Identity | None:
    """The entry of this very folder, here or from before a move."""
    path, token, inode = top.as_uri(), _token(top), top.stat().st_ino
    for entry in reversed(known):
        if token and (entry.token, entry.path) == (token, path):
            return entry
        if entry.inode == inode and entry.stamp and entry.stamp == _stamp(top, entry.witness):
            return entry
    # Outside git there is no token, so the path has to do. `git init` there changes nothing.
    last = _last_at(known, top)
    if last and not last.token:
        is_initialised = last.inode == inode and not _cloned_from(top)
        if is_initialised or not (top / ".git").is_dir():
            return last
    return None


def _entered(known: list[Identity], top: Path) -> Identity:
    """The folder's entry, brought up to date in `known` or added to it."""
    _mark(top)
    if found := _recognised(known, top):
        known.remove(found)
        known.append(entry := _refreshed(found, top))
        return entry
    taken = {name for entry in known for name in (entry.own, entry.scope)}
    own = next(name for n in count(1) if (name := _name(top, n)) not in taken)
    entry = _refreshed(Identity(top.as_uri(), own, own), top)
    source = _cloned_from(top)
    if original := next((other for other in known if source and _is_source(other, source)), None):
        entry.scope = original.scope
    else:
        entry.resembles = next((other.scope for other in known if _is_like(entry, other)), "")
    known.append(entry)
    return entry


def _is_source(project: Identity, source: str) -> bool:
    """Whether a clone from `source` is a clone of this project."""
    if project.path == Path(source).absolute().as_uri():
        return bool(project.token) and _token(Path(source)) == project.token
    return project.origin == source


def _is_like(new: Identity, old: Identity) -> bool:
    return (
        new.path == old.path
        or bool(new.token and new.token == old.token)
        or bool(new.claimed and new.claimed in (old.claimed, old.origin))
    )


def _refreshed(entry: Identity, top: Path) -> Identity:
    token, witness = _token(top), entry.witness
    if token:
        witness = _TOKEN
    elif not entry.stamp or entry.stamp != _stamp(top, witness):
        witness = _steadiest(top)
    claimed = _remote(top)
    return msgspec.structs.replace(
        entry,
        path=top.as_uri(),
        since=entry.since if entry.since and entry.path == top.as_uri() else time.time(),
        token=token,
        inode=top.stat().st_ino,
        witness=witness,
        stamp=_stamp(top, witness),
        origin=entry.origin or _cloned_from(top) or (claimed if _was_pushed(top) else ""),
        claimed=claimed,
    )


def _last_at(known: list[Identity], top: Path) -> Identity | None:
    path = top.as_uri()
    return next((entry for entry in reversed(known) if entry.path == path), None)


def _name(top: Path, number: int = 1) -> str:
    """The first folder at a path has the name that releases without this list gave it."""
    name = f"{_PREFIX}{top.as_posix()}" + (f"#{number}" if number > 1 else "")
    if len(name) > MAX_LABEL_CHARS or not name.isprintable():
        return _PREFIX + hashlib.sha256(name.encode(errors="surrogateescape")).hexdigest()[:32]
    return name


# What a folder and its repository show.


def work_tree(start: Path) -> Path:
    """The top of the git work tree that holds `start`, or else `start`."""
    start = start.resolve()
    return next((place for place in (start, *start.parents) if (place / ".git").exists()), start)


def _main_worktree(tree: Path) -> Path:
    """Anyone can write a `.git` file that points to a repository, so that must point back."""
    with suppress(OSError, ValueError):
        if pointer := _read(tree / ".git").removeprefix("gitdir:").strip():
            own = (tree / pointer).resolve()
            back = (own / _read(own / "gitdir")).resolve()
            made_apart = (tree / ".git").stat().st_ctime - (own / "commondir").stat().st_ctime
            was_moved = not back.exists() and abs(made_apart) < 2
            if own.parent.name == "worktrees" and (back == tree / ".git" or was_moved):
                common = own.parent.parent
                return common.parent if common.name == ".git" else common
    return tree


def _token(top: Path) -> str:
    return _read(top / _TOKEN)[:64]


def _mark(top: Path) -> None:
    if not (top / ".git").is_symlink():
        with suppress(OSError), (top / _TOKEN).open("x") as file:
            file.write(f"{secrets.token_hex(16)}\n")


def _stamp(top: Path, name: str) -> str:
    with suppress(OSError):
        status = (top / name).lstat()
        return f"{status.st_ino}:{status.st_ctime_ns}" if name else ""
    return ""


def _steadiest(top: Path) -> str:
    """The name in a folder that has gone longest without a change."""
    with suppress(OSError), os.scandir(top) as entries:
        named = [entry for entry in islice(entries, 100) if entry.name.isprintable()]
        if named:
            return min(named, key=lambda entry: entry.stat(follow_symlinks=False).st_ctime).name
    return ""


def _cloned_from(top: Path) -> str:
    message = _logged_here(top / ".git/logs/refs/remotes/origin/HEAD")
    source = message.removeprefix("clone: from ")
    return _address(source) if source != message else ""


def _was_pushed(top: Path) -> bool:
    branch = _read(top / ".git/HEAD").removeprefix("ref: refs/heads/")
    if _logged_here(top / f".git/logs/refs/remotes/origin/{branch}") != "update by push":
        return False
    # With any of these, a push may have gone elsewhere than the remote that is claimed.
    return not re.search(r"(?i)pushurl|insteadof|\[include", _read(top / ".git/config"))


def _logged_here(log: Path) -> str:
    """The last message in one of git's logs, if git wrote it on this machine.

    The line gives its time, and the file must have last changed just then. An archive would have
    to foretell the second in which it is unpacked, and be unpacked without its files' times.
    """
    with suppress(OSError):
        if line := _LOG_LINE.fullmatch(_read(log).rpartition("\n")[2]):
            status = log.stat()
            is_on_time = -1 < status.st_ctime - int(line[1]) < 2
            if is_on_time and status.st_mtime_ns == status.st_ctime_ns:
                return line[2]
    return ""


def _remote(top: Path) -> str:
    section = re.search(r'^\[remote "origin"\]([^[]*)', _read(top / ".git/config"), re.MULTILINE)
    url = section and re.search(r"^\s*url\s*=\s*(.+)", section[1], re.MULTILINE)
    return _address(url[1].strip().strip('"')) if url else ""


def _address(url: str) -> str:
    """One spelling for a repository's SSH and HTTPS addresses, without credentials."""
    url = url.removeprefix("file://")
    found = re.fullmatch(r"\w[\w+]*://(?:[^/]*@)?([^/]+)/(.*)", url)
    if found := found or re.fullmatch(r"(?:[^/@]*@)?([^/:]{2,}):/?(.*)", url):
        return f"{found[1].lower()}/{found[2].rstrip('/').removesuffix('.git')}"
    return os.path.normpath(url).removesuffix(f"{os.sep}.git")


def _read(path: Path) -> str:
    """A small file's text, or "". A link could borrow a real project's file, and a pipe hang."""
    with suppress(OSError, ValueError):
        status = path.lstat()
        if stat.S_ISREG(status.st_mode) and status.st_size < _MAX_READ_BYTES:
            return path.read_text("utf-8").strip() if path.resolve() == path else ""
    return ""


# The list of known folders.


def _load() -> list[Identity]:
    path = state_folder() / "projects.json"
    try:
        return msgspec.json.decode(path.read_bytes(), type=list[Identity])
    except (FileNotFoundError, NotADirectoryError):
        return []
    except (OSError, msgspec.MsgspecError) as error:
        raise InvalidInput(
            f"{path} cannot be read ({error}), so projects go by their paths. Fix it or delete it."
        ) from error


@contextmanager
def _editing() -> Iterator[list[Identity]]:
    from filelock import FileLock

    (folder := state_folder()).mkdir(mode=0o700, parents=True, exist_ok=True)
    with FileLock(folder / "projects.lock", timeout=2):
        yield (known := _load())
        draft = folder / "projects.draft"
        draft.touch(0o600)
        with draft.open("wb") as file:
            file.write(msgspec.json.encode(known))
            file.flush()
            os.fsync(file.fileno())
        draft.replace(folder / "projects.json")
