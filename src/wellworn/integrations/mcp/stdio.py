"""`wellworn mcp`: one project's memory, served over standard input and output."""

import io
import sys
from contextlib import redirect_stdout
from functools import partial

from wellworn.api.internal import ReadFile
from wellworn.directory.harness import MemoryDirectory
from wellworn.errors import needs_extra
from wellworn.integrations.mcp.server import Files, build_server
from wellworn.integrations.project import Project
from wellworn.memory import Memory, send

with needs_extra("mcp"):
    import anyio


def serve(project: Project) -> None:
    """Returns when standard input closes."""
    wire = sys.stdout
    with redirect_stdout(sys.stderr), project.open(auto_sleep=True, background=True) as memory:
        files = _files(project, memory)
        files.refresh()
        server = build_server(
            lambda request, writes: memory,
            personal=project.personal,
            files=files,
            core=memory.core(),
        )
        # While it serves, the SDK diverts stray output to stderr, but only what has been flushed.
        if isinstance(wire, io.TextIOWrapper):
            wire.reconfigure(line_buffering=True)
        with redirect_stdout(wire):
            anyio.run(server.run_stdio_async)


def _files(project: Project, memory: Memory) -> Files:
    refresh = partial(project.sync, memory)
    if (directory := project.directory) is None:
        return Files(lambda path: send(memory, ReadFile(path)), refresh)

    def read(path: str) -> str:
        refresh()
        return MemoryDirectory(directory).read(path)

    return Files(read, refresh)
