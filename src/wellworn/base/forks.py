"""What lets a store that was opened before a fork work in the child.

A child gets only the thread that forked, so whatever the others were doing stays half done there.
Work that cannot be cut short, such as a call into SQLite, runs inside `no_fork`, which a fork
waits for. Everything else is made anew in the child, by a method given to `in_child`.
"""

# Hooks run before a fork in reverse order. These two take locks in theirs, which the threads that
# we wait for may need, so they must be registered first.
import concurrent.futures.thread  # noqa: F401
import logging
import os
import socket
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from types import FrameType
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

T = TypeVar("T")

_PATIENCE_SECONDS = 60.0
_SHUT_SECONDS, _OPEN_SECONDS, _POLL_SECONDS = 0.2, 0.05, 0.01

_log = logging.getLogger("wellworn")
_renewals: WeakKeyDictionary[Any, Callable[[Any], None]] = WeakKeyDictionary()


def in_child(owner: T, renew: Callable[[T], None]) -> None:
    """Has each forked child call `renew(owner)`, before the parent's other threads go on."""
    _renewals[owner] = renew


def abandon(inherited: object) -> None:
    """Keeps an object from ever being finalised, which could hang or harm the parent."""
    import ctypes

    ctypes.pythonapi.Py_IncRef(ctypes.py_object(inherited))


class Lock:
    """A re-entrant lock that is free in a forked child. What it guards must never be half done."""

    def __init__(self) -> None:
        self._renew()
        in_child(self, Lock._renew)

    def __enter__(self) -> None:
        self._lock.acquire()

    def __exit__(self, *_: object) -> None:
        self.release()

    def acquire(self, timeout: float) -> bool:
        return self._lock.acquire(timeout=timeout)

    def release(self) -> None:
        with suppress(RuntimeError):  # This thread forked while it held the parent's lock.
            self._lock.release()

    def _renew(self) -> None:
        self._lock = threading.RLock()


class _Gate:
    """Any number of threads can be inside. A fork happens when no other is."""

    def __init__(self) -> None:
        self._depths: dict[int, int] = {}
        self._renew()

    def _renew(self) -> None:
        self._forking = threading.RLock()
        self._mutex = threading.RLock()
        self._opened = threading.Condition(self._mutex)
        self._is_shut = False
        self._line: tuple[socket.socket, ...] = ()

    def __enter__(self) -> None:
        thread = threading.get_ident()
        with self._mutex:
            if self._is_shut and thread not in self._depths:
                self._opened.wait(_SHUT_SECONDS)
            self._depths[thread] = self._depths.get(thread, 0) + 1

    def __exit__(self, *_: object) -> None:
        thread = threading.get_ident()
        with self._mutex:
            if depth := self._depths.pop(thread) - 1:
                self._depths[thread] = depth

    def before_fork(self) -> None:
        self._forking.acquire()
        self._mutex.acquire()
        start = time.monotonic()
        try:
            while self._depths.keys() - {threading.get_ident()} or _others_are_importing():
                waited = time.monotonic() - start
                if waited > _PATIENCE_SECONDS:
                    break
                # It opens now and then: a thread inside may be waiting for one that we keep out.
                self._is_shut = waited % (_SHUT_SECONDS + _OPEN_SECONDS) < _SHUT_SECONDS
                if not self._is_shut:
                    self._opened.notify_all()
                self._opened.wait(_POLL_SECONDS)
        finally:
            self._is_shut = False
        if _renewals:
            self._line = socket.socketpair()

    def after_fork_in_parent(self) -> None:
        """Waits for the child to hang up.

        A child that closed its SQLite connections after the parent had closed its own would take
        itself for the store's last user, and delete the write-ahead log.
        """
        try:
            if self._line:
                ours, theirs = self._line
                theirs.close()
                with ours, suppress(OSError):
                    ours.settimeout(_PATIENCE_SECONDS)
                    ours.recv(1)
        finally:
            self._line = ()
            self._opened.notify_all()
            self._mutex.release()
            self._forking.release()

    def after_fork_in_child(self) -> None:
        line, thread = self._line, threading.get_ident()
        self._depths = {thread: self._depths[thread]} if thread in self._depths else {}
        self._renew()
        for owner, renew in list(_renewals.items()):
            try:
                renew(owner)
            except Exception:  # noqa: BLE001 - the others must still be renewed
                _log.exception("A %s could not be renewed after a fork.", type(owner).__name__)
        for end in line:
            end.close()
        _free_cached_properties()


def _others_are_importing() -> bool:
    """Whether our code is importing a module in another thread. A child could never finish that."""
    frames = sys._current_frames()
    del frames[threading.get_ident()]
    return any(map(_is_importing, frames.values()))


def _is_importing(frame: FrameType | None) -> bool:
    in_import = False
    while frame is not None:
        in_import = in_import or frame.f_code.co_filename == "<frozen importlib._bootstrap>"
        if in_import and str(frame.f_globals.get("__name__")).startswith("wellworn"):
            return True
        frame = frame.f_back
    return False


def _free_cached_properties() -> None:
    """On Python 3.11 each has one lock for all instances, held while a value is computed."""
    modules = [module for name, module in list(sys.modules.items()) if name.startswith("wellworn.")]
    classes = {c for module in modules for c in vars(module).values() if isinstance(c, type)}
    for member in (member for class_ in classes for member in vars(class_).values()):
        if isinstance(member, cached_property) and "lock" in vars(member):
            vars(member)["lock"] = threading.RLock()


no_fork = _Gate()
"""`with no_fork:` makes a fork by another thread wait for the block, for up to a minute."""

if sys.platform != "win32":
    os.register_at_fork(
        before=no_fork.before_fork,
        after_in_parent=no_fork.after_fork_in_parent,
        after_in_child=no_fork.after_fork_in_child,
    )
