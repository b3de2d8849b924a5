"""SKILL.md, as the Agent Skills specification (agentskills.io) defines it."""

import re
import unicodedata
from dataclasses import dataclass

from wellworn.errors import InvalidInput
from wellworn.formats import markdown
from wellworn.text.shortening import clip

FILE_NAME = "SKILL.md"
MAX_NAME_CHARACTERS = 64
MAX_DESCRIPTION_CHARACTERS = 1024
MAX_COMPATIBILITY_CHARACTERS = 500

_FIELDS = {"name", "description", "license", "compatibility", "metadata", "allowed-tools"}
_NAME = re.compile(r"[^\W_]+(?:-[^\W_]+)*")


@dataclass(frozen=True)
class SkillFile:
    name: str
    description: str
    body: str

    @classmethod
    def parse(cls, text: str, folder: str) -> "SkillFile":
        """Read leniently: a missing field is taken from the folder's name or the body."""
        document = markdown.parse(text)
        if document.fault:
            raise InvalidInput(f"{FILE_NAME} {document.fault}.")
        name = document.value("name") or folder
        return cls(name, document.summary or name, document.body)

    def render(self) -> str:
        description = markdown.one_line(self.description) or self.name
        return markdown.with_frontmatter(
            self.body,
            name=self.name,
            description=clip(description, MAX_DESCRIPTION_CHARACTERS),
        )


def faults(document: markdown.Document, folder: str) -> list[str]:
    """How a SKILL.md in `folder` departs from the specification."""
    if document.fault:
        return [document.fault]
    if document.fields is None:
        return ["has no frontmatter; open it with `name` and `description` between `---` lines"]
    found = []
    name = unicodedata.normalize("NFKC", document.value("name"))
    if not _NAME.fullmatch(name) or name != name.lower() or len(name) > MAX_NAME_CHARACTERS:
        found.append(f"needs a `name` of up to {MAX_NAME_CHARACTERS} lower-case letters or digits")
    elif name != unicodedata.normalize("NFKC", folder):
        found.append(f"is named `{name}`, but its folder is `{folder}`; make them the same")
    if not 0 < len(document.value("description")) <= MAX_DESCRIPTION_CHARACTERS:
        found.append(f"needs a `description` of up to {MAX_DESCRIPTION_CHARACTERS:,} characters")
    if len(document.value("compatibility")) > MAX_COMPATIBILITY_CHARACTERS:
        found.append(f"has a `compatibility` of over {MAX_COMPATIBILITY_CHARACTERS} characters")
    if unknown := sorted(document.fields.keys() - _FIELDS):
        found.append(f"has unknown fields ({', '.join(unknown)}); move them under `metadata`")
    return found
