"""Where things go in a memory directory, and the limits that Letta Code sets on it."""

from wellworn.formats import skill_file

INDEX = "MEMORY.md"
SKILLS = "skills"
SIDECAR = ".wellworn"

MAX_FILE_CHARACTERS = 20_000
MAX_CORE_CHARACTERS = 65_536
MAX_DEPTH = 2


def is_markdown(path: str) -> bool:
    return path.lower().endswith(".md")


def is_core(path: str) -> bool:
    """Whether a file is at the root, and so always in context."""
    return "/" not in path and is_markdown(path)


def is_memory(path: str) -> bool:
    """Whether the format's rules apply to a file. Skills follow a specification of their own."""
    return is_markdown(path) and not path.startswith(f"{SKILLS}/")


def is_index(path: str) -> bool:
    return file_name(path) == INDEX


def is_skill(path: str) -> bool:
    parts = path.split("/")
    return len(parts) == 3 and parts[0] == SKILLS and parts[2].upper() == "SKILL.MD"


def skill_path(name: str) -> str:
    return f"{SKILLS}/{name}/{skill_file.FILE_NAME}"


def file_name(path: str) -> str:
    return path.rpartition("/")[2]


def parent(path: str) -> str:
    """The folder that holds a path; the root is ""."""
    return path.rpartition("/")[0]


def ancestors(path: str) -> list[str]:
    """Every folder above a path, the root first."""
    parts = path.split("/")
    return ["/".join(parts[:depth]) for depth in range(len(parts))]


def join(folder: str, name: str) -> str:
    return f"{folder}/{name}" if folder else name
