"""DialSim (Kim et al. 2024): scenes of a television show, and multiple-choice questions on them.

A model may know the show by heart, so its characters can be renamed.
"""

import pickle
import random
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from benchmarks.prequential.actor import Actor
from benchmarks.prequential.adapters.files import read_json, read_objects
from benchmarks.prequential.events import Event, Evidence, Task
from benchmarks.prequential.questions import Question
from wellworn import Message

_TURN = re.compile(r"([^:\n]{1,60}):\s*(.*)")
_NOT_SPEAKERS = ("All", "Both", "Everyone", "Man", "Woman", "Guy", "Girl", "Teleplay", "Story")
_MAIN_CAST = 0.02  # the share of all turns from which a speaker is renamed
# Each suits any character, so the pronouns around it stay right.
_NEW_NAMES = (
    *("Arden", "Blair", "Corey", "Darcy", "Ellis", "Finley", "Greer", "Hollis", "Jules", "Kendall"),
    *("Lennox", "Marlowe", "Noor", "Oakley", "Peyton", "Quinn", "Remy", "Shiloh", "Tatum", "Wren"),
)


@dataclass
class _Scene:
    at: datetime
    script: str
    questions: list[Question] = field(default_factory=list)


def load(path: Path, actor: Actor, renames: bool = False, names: Path | None = None) -> list[Event]:
    """Reads the publisher's `SHOW_dialsim.pickle`, or MemCryst's JSON list of events.

    With `renames`, the main cast get new names. `names` adds to those, as for nicknames.
    """
    try:
        scenes = list(_from_pickle(path) if path.suffix == ".pickle" else _from_events(path))
    except (AttributeError, EOFError, IndexError, KeyError, pickle.UnpicklingError) as error:
        raise ValueError(f"{path} is not DialSim's data: {error!r}") from error
    rename = _substitution(_new_names(scenes, read_json(names) if names else {}) if renames else {})
    domain = f"dialsim/{path.name.partition('.')[0]}"
    events: list[Event] = []
    for number, scene in enumerate(scenes):
        turns = _turns(rename(scene.script))
        if messages := [Message(text, speaker=speaker, at=scene.at) for speaker, text in turns]:
            events.append(Evidence(f"{domain}/{number}", messages, domain))
        for index, asked in enumerate(scene.questions):
            question = replace(
                asked,
                text=rename(asked.text),
                answers=[rename(answer) for answer in asked.answers],
                choices=[rename(choice) for choice in asked.choices],
            )
            events.append(
                Task(f"{domain}/{number}/q{index}", partial(question.play, actor), domain)
            )
    return events


class _PlainData(pickle.Unpickler):
    """A pickle can run any code. This one may only build containers, text and numbers."""

    def find_class(self, module, name):
        allowed = {
            "builtins": ("dict", "list", "set"),
            "collections": ("OrderedDict", "defaultdict"),
        }
        if name not in allowed.get(module, ()):
            raise pickle.UnpicklingError(f"it holds a {module}.{name}, which is not plain data")
        return super().find_class(module, name)


def _from_pickle(path: Path) -> Iterator[_Scene]:
    """Each scene has pools of easy and of hard questions. One of each kind is drawn."""
    with path.open("rb") as file:
        show = _PlainData(file).load()
    rng = random.Random(0)
    for scene in (scene for episode in show.values() for scene in episode.values()):
        at, questions = _date(scene["date"]), []
        for by_type in (scene.get("easy_q"), scene.get("hard_q")):
            if pools := [pool for pool in (by_type or {}).values() if pool]:
                pool = rng.choice(pools)
                entry = rng.choice(list(pool.values()) if isinstance(pool, dict) else pool)
                wordings = entry["questions"]  # one for each character who might ask
                text = wordings.get("default") or next(iter(wordings.values()), None)
                if text and entry["answer"].lower() in map(str.lower, entry["options"]):
                    questions.append(
                        Question(text, [entry["answer"]], "exact", entry["options"], at)
                    )
        yield _Scene(at, scene["script"], questions)


def _from_events(path: Path) -> list[_Scene]:
    scenes: list[_Scene] = []
    for event in read_objects(path):
        if event["kind"] == "session":
            scenes.append(_Scene(_date(event["date"]), event["text"]))
            continue
        text, _, rest = event["question"].partition("\nOptions: ")
        choices, scene = [c for c in rest.partition("\n")[0].split(" / ") if c], scenes[-1]
        if choices and event["answer"] not in choices:  # An option can itself hold " / ".
            text, choices = event["question"], []
        metric = "exact" if choices else "f1"
        scene.questions.append(Question(text, [event["answer"]], metric, choices, scene.at))
    return scenes


def _date(text: str) -> datetime:
    return datetime.strptime(text.strip(), "%B %d, %Y").replace(tzinfo=UTC)


def _turns(script: str) -> list[tuple[str | None, str]]:
    """Speakers and what they say. A line that names no speaker continues the turn before it."""
    turns: list[tuple[str | None, str]] = []
    for line in filter(None, map(str.strip, script.splitlines())):
        if turn := _TURN.fullmatch(line):
            turns.append((turn[1].strip(), turn[2]))
        else:
            speaker, said = turns.pop() if turns else (None, "")
            turns.append((speaker, f"{said} {line}".strip()))
    return [(speaker, said) for speaker, said in turns if said]


def _new_names(scenes: Sequence[_Scene], given: Mapping[str, str]) -> dict[str, str]:
    """For each of the main cast, a name that the show never uses."""
    turns = Counter(speaker for scene in scenes for speaker, _ in _turns(scene.script))
    cast = [
        speaker
        for speaker, count in turns.most_common()
        if count >= _MAIN_CAST * turns.total() and speaker and speaker.isalpha()
        if speaker.istitle() and speaker not in (*_NOT_SPEAKERS, *given)
    ]
    used = {word for scene in scenes for word in re.findall(r"\w+", scene.script)}
    free = [name for name in _NEW_NAMES if name not in used and name not in given.values()]
    if len(cast) > len(free):
        raise ValueError(f"no new name is left for {cast[len(free)]}; give one with --names")
    return dict(zip(cast, free, strict=False)) | dict(given)


def _substitution(names: Mapping[str, str]) -> Callable[[str], str]:
    """Replaces whole words in one pass, so that names can also be swapped."""
    if not names:
        return str
    names = {old.upper(): new.upper() for old, new in names.items()} | dict(names)
    pattern = re.compile(rf"\b(?:{'|'.join(map(re.escape, sorted(names, key=len)[::-1]))})\b")
    return partial(pattern.sub, lambda found: names[found[0]])
