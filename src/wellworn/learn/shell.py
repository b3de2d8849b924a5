"""Splits a shell line into its commands, and says what each one does. Nothing is ever run."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache
from itertools import pairwise
from typing import Literal, TypeAlias

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

Effect: TypeAlias = Literal["read", "setup", "edit", "run"]

_MAX_LINE_CHARS = 8_000
_MAX_COMMANDS = 40


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_READERS = _set(
    """ack ag awk base64 basename bat cat cksum cmp column comm cut date df diff dirname du echo
    egrep env false fd fgrep file find free grep head hexdump hostname id jq less ls lsof md5sum
    more nl nproc od paste pgrep printenv printf ps pwd read readlink realpath rev rg sed seq
    sha256sum sleep sort stat strings tac tail tee test tr tree true type uname uniq wait wc
    whereis which whoami xxd yq : [ exit"""
)
_READING_VERBS = _set(
    """blame branch cat-file describe diff for-each-ref freeze grep help info inspect list log logs
    ls ls-files ls-remote ls-tree merge-base ps reflog rev-list rev-parse shortlog show show-ref
    status version view"""
)
_SETUP = _set(". alias cd export popd pushd set source unset")
_FILE_TOOLS = _set(
    """chmod chown cp curl kill killall ln mkdir mv mysql pkill psql pytest rm rmdir rspec sqlite3
    touch wget"""
)
"""Their first argument is never a subcommand."""
_TASK_RUNNERS = _set("bun composer mise npm nx pixi pnpm turbo yarn")
"""What follows their `run` is the name of a job. After another program's, it is an operand."""
_INTERPRETERS = _set("bash node perl php python ruby sh zsh")
_SHELLS = _set("bash sh zsh")
_PREFIXES = _set("command env exec nice nohup sudo time timeout xargs xvfb-run bunx npx uvx")
_LAUNCHERS = {
    *((tool, "run") for tool in ("conda", "hatch", "pdm", "pipenv", "pipx", "poetry", "rye", "uv")),
    *((tool, "exec") for tool in ("bundle", "direnv", "mise", "npm", "pnpm", "yarn")),
    ("python", "-m"),
}
_VALUED_OPTIONS = _set("-C -c -u -n -I -W -X --with --extra --group --python --filter --prefix")
"""Before a subcommand or a wrapped program, these take the next word as their value."""
_GLOBAL_OPTIONS = _VALUED_OPTIONS | _set(
    "-d -f -h -H -p -P -pl -U --context --host --namespace --profile --project --region"
)
"""The same, but only before a subcommand: `localhost` in `psql -h localhost` is none."""
_CHECKS = {
    "test": _set(
        """ctest jest mocha nextest nox phpunit pytest rspec runtests spec test tests tox unittest
        vitest"""
    ),
    "lint": _set(
        """check clippy eslint flake lint mypy pylint pyright rubocop shellcheck tsc typecheck
        validate verify vet"""
    ),
    "build": _set("build compile"),
}
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_SUBCOMMAND = re.compile(r"[a-z][a-z0-9]*(?:[:-][a-z0-9]+)*")
_OPERATORS = _set("&& || | |& ; &")


@dataclass(frozen=True)
class Command:
    """One simple command. The examples are for `CI=1 uv run pytest -q tests/ | tail`."""

    written: tuple[str, ...]
    """Every word as it was typed, with its quotes."""
    variables: tuple[str, ...]
    """`CI=1`"""
    launcher: tuple[str, ...]
    """`uv run`"""
    program: str
    """`pytest`: without its folder or an interpreter's version."""
    arguments: tuple[str, ...]
    """`-q tests/`, unquoted."""
    script: str = ""
    """Code or text that it was given inline, by `-c` or a here-document."""
    output_file: str | None = None
    is_piped: bool = False
    """It reads the output of the command before it."""
    status_hidden: bool = False
    """The line's exit status does not tell whether it failed, as before `| tail` or `|| true`."""

    @property
    def text(self) -> str:
        return " ".join(self.written)

    @cached_property
    def subcommands(self) -> tuple[str, ...]:
        """`commit` for `git -C x commit`, and `run lint` for `npm run lint`."""
        if self.program in _READERS | _SETUP | _FILE_TOOLS or self.script:
            return ()
        rest = _after_options(self.arguments, _GLOBAL_OPTIONS)
        words = [word for word in rest if word not in self.options and word.strip("-")][:2]
        if not words or not _SUBCOMMAND.fullmatch(words[0]):
            return ()
        has_two = words[0] in ("compose", "mod", "pip") or self.program in ("gh", "aws", "gcloud")
        has_two |= words[0] == "run" and self.program in _TASK_RUNNERS
        return tuple(filter(_SUBCOMMAND.fullmatch, words)) if has_two else (words[0],)

    @property
    def name(self) -> str:
        """What it does, whatever it is given: `pytest`, `git commit`."""
        return " ".join([self.program, *self.subcommands])

    @cached_property
    def options(self) -> tuple[str, ...]:
        """With a toolchain, such as `+nightly`."""
        signs = "-" if self.program in _READERS | _FILE_TOOLS else "-+"
        return tuple(word for word in self.arguments if word.strip(signs) and word[0] in signs)

    @cached_property
    def operands(self) -> tuple[str, ...]:
        """The arguments that are neither options nor subcommands."""
        skipped = {*self.options, *self.subcommands, self.script, "-", "--"}
        return tuple(word for word in self.arguments if word not in skipped)

    @cached_property
    def effect(self) -> Effect:
        """`setup` changes only the shell, and `edit` the text of a file."""
        if self.program in _SETUP or not self.program:
            return "setup"
        if self.edited_files or self.name in ("patch", "apply_patch", "git apply"):
            return "edit"
        if self.program == "find" and "-delete" in self.arguments:
            return "run"
        asks_about_itself = {"--version", "--help", "-help", "-version"}.intersection(self.options)
        is_query = bool(self.subcommands) and self.subcommands[-1] in _READING_VERBS
        if self.name == "git branch" and self.operands:
            is_query = False
        return "read" if self.program in _READERS or is_query or asks_about_itself else "run"

    @cached_property
    def check(self) -> str | None:
        """`test`, `lint` or `build`, if it tells whether the code is sound."""
        if self.effect != "run" or "install" in self.name:
            return None
        words = set(re.findall(r"[a-z]+", self.name.lower()))
        if self.name in ("make", "ninja"):
            return "build"
        return next((kind for kind, names in _CHECKS.items() if names & words), None)

    @property
    def is_request(self) -> bool:
        """An HTTP client, which exits with 0 whatever the server answered."""
        return self.program in ("curl", "http", "https", "xh")

    @property
    def answers_by_status(self) -> bool:
        """Its exit status can be an answer, such as "no match", and not a failure."""
        return self.program in _READERS or self.name in ("git diff", "git grep", "git merge-base")

    @cached_property
    def edited_files(self) -> tuple[str, ...]:
        in_place = any(re.fullmatch(r"-[a-zA-Z]{0,2}i\S*|--in-place", o) for o in self.options)
        if self.program == "tee" or (self.program in ("sed", "perl") and in_place):
            return self.operands[-1:]
        if self.output_file and self.program in ("cat", "echo", "printf"):
            return (self.output_file,)
        return ()


@lru_cache(maxsize=1 << 11)
def parse(line: str) -> tuple[Command, ...]:
    """The commands in the order that they were written, inside loops and `bash -c` too."""
    source = line[:_MAX_LINE_CHARS].encode(errors="replace")
    commands: list[Command] = []
    operator = ""
    for node in _parts(Parser(_bash()).parse(source).root_node):
        if node.type in _OPERATORS:
            operator = node.type
        elif node.type in ("file_redirect", "heredoc_body"):
            _redirect(commands, node)
        elif len(commands) < _MAX_COMMANDS:
            _append(commands, _read_command(node), operator)
            operator = ""
    return tuple(commands)


@cache
def _bash() -> Language:
    return Language(tree_sitter_bash.language())


def _parts(root: Node) -> Iterator[Node]:
    """Commands, operators and redirections. A here-document's body follows its own command."""
    wanted = {"command", "declaration_command", "unset_command", "variable_assignment"}
    wanted |= {"file_redirect", "heredoc_body", *_OPERATORS}
    stack = [root]
    while stack:
        node = stack.pop()
        if node.type in wanted:
            yield node
        elif node.type not in ("command_substitution", "test_command", "function_definition"):
            stack += sorted(node.children, key=lambda part: part.type != "heredoc_body")[::-1]


def _source(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")


def _redirect(commands: list[Command], node: Node) -> None:
    if not commands:
        return
    if node.type == "heredoc_body":
        commands[-1] = replace(commands[-1], script=_source(node))
    elif target := re.match(r"[1&]?>>?\s*(?!/dev/|&)(\S+)", _source(node)):
        commands[-1] = replace(commands[-1], output_file=_unquoted(target[1]))


def _append(commands: list[Command], command: Command, operator: str) -> None:
    is_piped = operator in ("|", "|&")
    if commands and operator != "&&":
        commands[-1] = replace(commands[-1], status_hidden=True)
    if command.program in _SHELLS and command.script:
        commands += parse(command.script)
    else:
        commands.append(replace(command, is_piped=is_piped))


def _read_command(node: Node) -> Command:
    parts = [node] if node.type == "variable_assignment" else node.children
    written = tuple(_source(part) for part in parts if not part.type.endswith("redirect"))
    words = [_unquoted(word) for word in written]
    if words[:1] == ["export"]:
        return Command(written, tuple(words[1:]), (), "export", ())
    variables, launcher = [], []
    while words:
        first = _program(words[0])
        if _ASSIGNMENT.match(words[0]):
            variables.append(words.pop(0))
        elif first in _PREFIXES and len(words) > 1 and words[1] != "-v":
            launcher.append(first)
            words = _after_options(words[1:])[first == "timeout" :]
        elif (first, *words[1:2]) in _LAUNCHERS and len(words) > 2:
            launcher += [first, words[1]]
            words = _after_options(words[2:])
        elif first in _INTERPRETERS and (script_call := _script_call(words[1:])):
            launcher.append(first)
            words = script_call
        else:
            break
    program, arguments = _program(words[0]) if words else "", tuple(words[1:])
    if program == "command":  # `command -v x`
        program = "which"
    script = _inline_script(program, arguments)
    return Command(written, tuple(variables), tuple(launcher), program, arguments, script)


def _script_call(arguments: Sequence[str]) -> list[str]:
    """The file or module that an interpreter runs, with its own arguments."""
    rest = list(arguments)
    while rest and rest[0].startswith("-"):
        if rest[0] == "-m":
            return rest[1:]
        if rest[0] not in ("-u", "-B", "-O", "-x", "-W", "-X") and not rest[0].startswith("-W"):
            return []
        rest = rest[2 if rest[0] in ("-W", "-X") else 1 :]
    return rest


def _inline_script(program: str, arguments: Sequence[str]) -> str:
    flags = ("-c", "-lc") if program in _SHELLS or program == "python" else ("-e", "-r")
    pairs = pairwise(arguments)
    return next((code for flag, code in pairs if flag in flags and program in _INTERPRETERS), "")


def _after_options(words: Sequence[str], valued: frozenset[str] = _VALUED_OPTIONS) -> list[str]:
    rest = list(words)
    while rest and rest[0].startswith("-"):
        rest = rest[2 if rest[0] in valued else 1 :]
    return rest


def _program(word: str) -> str:
    return re.sub(r"^(python|pip)[\d.]+$", r"\1", word.rpartition("/")[2] or word)


def _unquoted(word: str) -> str:
    if len(word) > 1 and word[0] == word[-1] and word[0] in "'\"":
        return word[1:-1]
    return re.sub(r"""^([\w-]+=)(['"])(.*)\2$""", r"\1\3", word, flags=re.DOTALL)
