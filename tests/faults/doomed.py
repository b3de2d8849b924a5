"""Runs one operation, and kills itself at the Nth function call. With N = 0, prints the count."""

import os
import signal
import sys
from pathlib import Path

from tests.support.embedders import Hashing
from wellworn import Memory, reindex


def operate(name, folder):
    if name == "reindex":
        reindex(folder / "memory.db", embedder=Hashing())
        return
    path = folder / ("new.db" if name == "migrate" else "memory.db")
    with Memory(path, embedder=None, settings={"background": False}) as memory:
        operations = {
            "migrate": lambda: memory.remember("first", key="first"),
            "ingest": lambda: memory.ingest(folder / "chat.jsonl"),
            "sleep": memory.sleep,
            "sync": lambda: memory.sync(folder / "directory"),
            "erase": lambda: memory.erase(session="doomed"),
        }
        operations[name]()


def main(name, folder, fatal):
    calls = 0

    def count(frame, event, argument):
        nonlocal calls
        code = frame.f_code
        if event == "call" and "wellworn" in code.co_filename and code.co_name.islower():
            calls += 1
            if calls == int(fatal):
                os.kill(os.getpid(), signal.SIGKILL)

    sys.setprofile(count)
    operate(name, Path(folder))
    sys.setprofile(None)
    print(calls)


if __name__ == "__main__":
    main(*sys.argv[1:])
