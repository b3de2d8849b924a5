"""python -m benchmarks.facts.grounding tuning|held-out [--llm SPEC] [--locomo FILE] [--show]

Counts the true and the false claims that the checks on model-written facts keep.

In the files, `> Speaker: text` is a message, and `context:` and `known:` lines belong to the next
one. `+ kind: claim | quote | entity` is a true claim about it, and `-` a false one. The quote is
the whole message unless it is given, and the entity is the speaker.
"""

import argparse
import json
import random
import re
import subprocess
import sys
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from benchmarks.support.embeddings import CachedEmbedder
from benchmarks.support.intervals import show_share
from benchmarks.support.replies import CachedModel
from benchmarks.support.tables import print_table
from wellworn import Memory
from wellworn.facts import grounding
from wellworn.facts.questions import is_borne_out

_MESSAGE = re.compile(r"> (?:([A-Z]\w+|[\u4e00-\u9fff]{2,3}): )?(.*)")
_LOCOMO_SAMPLE = 300


@dataclass(frozen=True)
class Case:
    is_true: bool
    kind: str
    claim: str
    quote: str
    entity: str
    message: str
    speaker: str | None
    context: tuple[str, ...] = ()
    known: tuple[str, ...] = ()


def load(name):
    cases, coming = [], defaultdict(list)
    for line in Path(__file__).with_name(f"{name}.txt").read_text(encoding="utf-8").splitlines():
        label, _, rest = line.partition(": ")
        if label in ("context", "known"):
            coming[label].append(rest)
        elif found := _MESSAGE.fullmatch(line):
            speaker, message = found.groups()
            beside, coming = {key: tuple(lines) for key, lines in coming.items()}, defaultdict(list)
        elif line.startswith(("+", "-")):
            claim, quote, entity, *_ = (*map(str.strip, rest.split("|")), "", "")
            said = (claim, quote or message, entity or speaker or "user", message, speaker)
            cases.append(Case(line[0] == "+", label[2:], *said, **beside))
    return cases


def load_observations(path, half):
    """LoCoMo's own claims about its turns, and each one again with the wrong speaker or turn."""
    cases, rng = [], random.Random(0)
    for sample in json.loads(path.read_text(encoding="utf-8")):
        sessions = [turns for turns in sample["conversation"].values() if isinstance(turns, list)]
        turns = [turn for session in sessions for turn in session]
        places = {turn["dia_id"]: place for place, turn in enumerate(turns)}
        people = {turn["speaker"] for turn in turns}
        for observed in sample["observation"].values():
            for person, claims in observed.items():
                (other,) = people - {person}
                own = [place for place, turn in enumerate(turns) if turn["speaker"] == person]
                for claim, evidence in claims:
                    place = places.get(str(evidence))
                    if place not in own or other in claim or not claim.startswith(person):
                        continue
                    true = Case(True, "as published", claim, entity=person, **_turn(turns, place))
                    false = replace(true, is_true=False)
                    swapped = {"claim": claim.replace(person, other), "entity": other}
                    cases.append(
                        (
                            true,
                            replace(false, kind="the other speaker", **swapped),
                            replace(false, kind="another turn", **_turn(turns, rng.choice(own))),
                        )
                    )
    chosen = rng.sample(cases[half::2], _LOCOMO_SAMPLE)
    return [case for variants in chosen for case in variants]


def _turn(turns, place):
    def text(turn):
        caption = turn.get("blip_caption")
        return turn["text"] + (f" [image: {caption}]" if caption else "")

    said, before = text(turns[place]), tuple(map(text, turns[max(place - 2, 0) : place]))
    return {"quote": said, "message": said, "speaker": turns[place]["speaker"], "context": before}


def first_check(c):
    said = (c.claim, c.entity, c.quote, c.message, c.speaker)
    return grounding.supports(*said, context=c.context, known=c.known)


def both_checks(scope):
    def check(c):
        turns = [SimpleNamespace(is_new=False, speaker="", text=text) for text in c.context]
        turns.append(SimpleNamespace(is_new=True, speaker=c.speaker or "user", text=c.message))
        return first_check(c) and is_borne_out(scope, c.claim, turns, c.known)

    return check


def ending_check(c):
    return grounding.supports_ending(c.claim, c.quote, c.message, c.speaker, context=c.context)


def best_cosine_threshold(embed, cases):
    """Keeps a claim that is near its message, at the threshold that is best on these very cases."""
    scores = {c: float(a @ b) for c in cases for a, b in [embed([c.claim, c.message])]}
    true, false = ([scores[c] for c in cases if c.is_true == side] for side in (True, False))
    best = max(true, key=lambda t: np.mean(np.array(true) >= t) - np.mean(np.array(false) >= t))
    return lambda case: scores[case] >= best


def report(title, cases, checks, show):
    kept = {name: {case for case in cases if check(case)} for name, check in checks.items()}
    rows = []
    for is_true, label in ((True, "True"), (False, "False")):
        side = [case for case in cases if case.is_true == is_true]
        shares = (show_share(sum(c in each for c in side), len(side)) for each in kept.values())
        rows.append([f"{label}, kept", *shares])
        for kind in sorted({case.kind for case in side}):
            of_kind = [case for case in side if case.kind == kind]
            counts = (sum(case in each for case in of_kind) for each in kept.values())
            rows.append([f"… {kind} ({len(of_kind)})", *counts])
    print_table(title, ["", *checks], rows)
    for case in cases if show else ():
        if (case in next(iter(kept.values()))) != case.is_true:
            print(f"{'dropped' if case.is_true else 'kept'}: {case.claim}\n    {case.message}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("set", choices=["tuning", "held-out"])
    parser.add_argument("--llm", help="the model for the second check")
    parser.add_argument("--locomo", type=Path, help="also check the claims that come with it")
    parser.add_argument("--release", type=Path, help="a checkout of the first release")
    parser.add_argument("--show", action="store_true", help="print the wrong verdicts")
    options = parser.parse_args()
    embed = CachedEmbedder().embed
    sets = {"Claims": load(f"claims-{options.set}")}
    if options.locomo:
        sets["LoCoMo"] = load_observations(options.locomo, half=int(options.set == "held-out"))
    for title, cases in sets.items():
        checks = {"First check": first_check, "Cosine": best_cosine_threshold(embed, cases)}
        if options.llm and title == "Claims":
            model = CachedModel(options.llm)
            memory = Memory(":memory:", embedder=None, llm=model, settings={"llm_timeout": 900})
            checks = {"Both checks": both_checks(memory._backend.scope), **checks}
        if options.release:
            checks["First release"] = released_check(options.release, cases)
        report(title, cases, checks, options.show)
    report("Endings", load(f"endings-{options.set}"), {"Wording": ending_check}, options.show)


def released_check(checkout, cases):
    """The release's check, run in its own process since its package has the same name."""
    program = (
        "import json, sys; from wellworn.facts.grounding import said_by;"
        "print(json.dumps([said_by(*case) for case in json.load(sys.stdin)]))"
    )
    given = json.dumps([(c.claim, c.entity, c.message, c.speaker) for c in cases])
    verdicts = subprocess.check_output(
        [sys.executable, "-c", program], input=given, text=True, cwd=checkout / "src"
    )
    return dict(zip(cases, json.loads(verdicts), strict=True)).get


if __name__ == "__main__":
    main()
