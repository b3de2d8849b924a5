"""Whatever needs an extra that is not installed names it."""

import subprocess
import sys

import pytest


def without(package, code, *arguments):
    """The error output of `code`, run where a package cannot be imported."""
    script = f"import sys; sys.modules[{package!r}] = None\n{code}"
    command = [sys.executable, "-c", script, *arguments]
    done = subprocess.run(command, input="", capture_output=True, text=True, timeout=120)
    assert done.returncode == 1
    return done.stderr


@pytest.mark.parametrize(
    ("module", "package", "extra"),
    [
        ("integrations.langgraph", "langgraph", "langgraph"),
        ("integrations.memory_tool", "anthropic", "anthropic"),
        ("integrations.mcp.server", "mcp", "mcp"),
        ("integrations.mcp.stdio", "anyio", "mcp"),
        ("server.app", "fastapi", "server"),
        ("server.app", "python_multipart", "server"),
    ],
)
def test_an_import_raises_an_import_error_that_names_the_extra(module, package, extra):
    code = f"try: import wellworn.{module}\nexcept ModuleNotFoundError as e: sys.exit(str(e))"
    error = without(package, code)
    assert f"pip install 'wellworn[{extra}]'" in error
    assert "Traceback" not in error


@pytest.mark.parametrize(
    ("arguments", "package", "extra"),
    [
        ("mcp", "mcp", "mcp"),
        ("serve --port 0", "uvicorn", "server"),
        ("serve --port 0", "mcp", "server"),
        ("remember hello --llm openai:m", "openai", "openai"),
        ("remember hello --llm anthropic:m", "anthropic", "anthropic"),
        ("remember hello --embedder openai:m", "openai", "openai"),
        (
            "remember hello --embedder sentence-transformers:m",
            "sentence_transformers",
            "sentence-transformers",
        ),
    ],
)
def test_the_command_names_the_extra_in_one_line(arguments, package, extra):
    error = without(package, "from wellworn.cli import main; main()", *arguments.split())
    assert (error.count("\n"), error.count("wellworn[")) == (1, 1)
    assert f"wellworn[{extra}]" in error
