"""Run by `test_limits`: makes oversized calls under a cap on memory, and prints their errors."""

import json
import resource
import zipfile
from itertools import count, repeat
from pathlib import Path

from wellworn import Memory, Message, Step, WellwornError

MB = 1_000_000
CAP = 512 * MB


def large_texts():
    return (str(number).ljust(MB - 1, "x") for number in count())


def one_line(name, start):
    """A sparse file. Reading a line whole takes twice its size, which is over the cap."""
    with Path(name).open("w") as file:
        file.write(start + "x" * 2 * MB)
        file.truncate(CAP // 2)
    return name


def bomb():
    with (
        zipfile.ZipFile("bomb.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("notes.md", "w") as member,
    ):
        member.writelines(repeat(b"x" * MB, 60))
    return "bomb.zip"


def vast_archive():
    """Each member states a size within the limit. Together they pass it."""
    with zipfile.ZipFile("vast.zip", "w") as archive:
        for number in range(3):
            archive.writestr(f"{number}.md", "a note")
            archive.filelist[-1].file_size = 2_000 * MB
    return "vast.zip"


CALLS = {
    "text": lambda m: m.remember("x" * 2 * MB),
    "query": lambda m: m.recall("x" * 2 * MB),
    "fact": lambda m: m.add_fact("x" * MB, entity="Ana"),
    "label": lambda m: m.remember("hello", session="s" * MB),
    "metadata": lambda m: m.remember("hello", metadata={"rows": [["x" * MB] * 1000] * 1000}),
    "features": lambda m: m.record("task", features={"notes": "x" * MB}),
    "steps": lambda m: m.record("task", steps=[Step("read", "x" * MB)] * 9),
    "endless messages": lambda m: m.remember(repeat("hello")),
    "endless large messages": lambda m: m.remember(map(Message, large_texts())),
    "endless chat": lambda m: m.remember({"content": [{"text": t}]} for t in large_texts()),
    "endless steps": lambda m: m.record("task", steps=repeat("look")),
    "endless large steps": lambda m: m.record("task", steps=map(Step, large_texts())),
    "endless contexts": lambda m: m.record("task", context=repeat("ctx_1")),
    "endless partners": lambda m: m.record("task", partners=repeat("bo")),
    "endless candidates": lambda m: m.route("task", candidates=map(str, count())),
    "JSON": lambda m: m.ingest(one_line("a.json", '[{"text": "')),
    "JSON Lines": lambda m: m.ingest(one_line("a.jsonl", '{"text": "a"}\n{"text": "')),
    "CSV": lambda m: m.ingest(one_line("a.csv", "speaker,text\nAna,hello\nBo,")),
    "Markdown": lambda m: m.ingest(one_line("a.md", "# ")),
    "zip member": lambda m: m.ingest(bomb()),
    "zip archive": lambda m: m.ingest(vast_archive()),
}


def error_of(call, memory):
    try:
        call(memory)
    except (WellwornError, MemoryError) as error:
        return f"{type(error).__name__}: {error}"
    return "accepted"


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_DATA, (CAP, CAP))
    with Memory("memory.db", embedder=None) as memory:
        errors = {name: error_of(call, memory) for name, call in CALLS.items()}
        print(json.dumps({"errors": errors, "stored": len(list(memory.records()))}))
