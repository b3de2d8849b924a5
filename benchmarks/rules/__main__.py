"""Scores rules on MemoryCode, PrefEval, BEAM and our own wordings.

Every set is cut in two by position. Only the even half was looked at while building.
"""

import argparse
import json
import lzma
import re
from datetime import UTC, datetime, timedelta
from pathlib import Path
from statistics import mean

from benchmarks.support import coding
from benchmarks.support.conversations import load_beam
from benchmarks.support.embeddings import CachedEmbedder
from benchmarks.support.tables import print_table
from wellworn import Memory, Message

START = datetime(2026, 1, 5, 9, tzinfo=UTC)
UNRELATED = (
    "What's the capital of Peru?",
    "Explain photosynthesis",
    "Who won the 1998 World Cup?",
    "What is my brother's name?",
    "Why is the sky blue?",
    "How do I tie a bowline?",
    "Who painted the Night Watch?",
    "thanks",
)


def read(folder):
    path = min(folder.glob("*.json*"))
    data = path.read_bytes()
    return json.loads(lzma.decompress(data) if path.suffix == ".xz" else data)


def rules_in(records):
    return [r for r in records if r.kind == "fact" and r.type == "rule" and not r.negated]


def share(name, results):
    return name, 100.0 * mean(results), len(results)


def memorycode(store, folder, half, show):
    """After a sleep, what `core` and one recall show of the values that rules quote."""
    current, stale = [], []
    for dialogue in read(folder)[half::2]:
        memory, values = store.scoped(f"code-{dialogue['id']}"), {}
        for day, meeting in enumerate(dialogue["sessions"]):
            turns = meeting_turns(meeting["text"], dialogue["context"])
            memory.remember(turns, session=f"s{day}", at=START + timedelta(days=day))
            kinds = zip(meeting["type"], meeting["topic"], strict=True)
            topics = [topic for kind, topic in kinds if kind.startswith("instruction")]
            for topic, rule in zip(topics, dialogue["instructions"][day], strict=False):
                if quoted := re.search(r"'(.+?)'", topic):
                    values.setdefault(rule[0], []).append(quoted[1])
        memory.sleep()
        query = "Write a Python " + dialogue["sessions"][-1]["history_eval_query"][0]
        text = f"{memory.core()}\n{memory.recall(query, track=False).text}"
        unmarked = "\n".join(line for line in text.splitlines() if "outdated" not in line)
        now = {history[-1] for history in values.values()}
        old = {value for history in values.values() for value in history} - now
        current += [holds(text, value) for value in now]
        stale += [holds(unmarked, value) for value in old]
        show("missing", [value for value in now if not holds(text, value)])
        show("stale", [line for line in unmarked.splitlines() for v in old if holds(line, v)])
    yield share("MemoryCode: current values shown", current)
    yield share("MemoryCode: replaced values shown unmarked", stale)


def meeting_turns(text, people):
    roles = {people["mentor"]: "user", people["mentee"]: "assistant"}
    _, *parts = re.split(rf"(?m)^({'|'.join(map(re.escape, roles))}): ", text)
    turns = zip(parts[::2], parts[1::2], strict=True)
    return [Message(said.strip(), role=roles[name]) for name, said in turns]


def holds(text, value):
    return re.search(rf"(?<!\w){re.escape(value)}(?!\w)", text) is not None


def prefeval(store, folder, half, show):
    """A store holds the unrelated chats and one preference of each topic."""
    data, found, others = read(folder), [], []
    memory = store.scoped("preferences")
    for number, chat in enumerate(data["filler"]):
        memory.remember(chat, session=f"chat-{number}")
    topics = [rows[half::2] for rows in data["explicit"].values()]
    for place in range(max(map(len, topics))):
        rows = [rows[place] for rows in topics if place < len(rows)]
        for number, row in enumerate(rows):
            memory.remember(row["preference"], session=f"{place}-{number}", metadata={"set": place})
        for number, row in enumerate(rows):
            context = memory.recall(row["question"], budget=300, track=False)
            # Only whole preferences count: a rule that is one sentence of two does not.
            found.append(row["preference"].strip('". ').lower() in context.text.lower())
            shown = rules_in(item.record for item in context.items)
            others.append(any(rule.session != f"{place}-{number}" for rule in shown))
            show(
                "missed",
                []
                if found[-1]
                else [(row["preference"], row["question"], shown and shown[0].text)],
            )
        memory.erase(where={"set": place})
    yield share("PrefEval: the preference is within 300 tokens", found)
    yield share("PrefEval: a rule of another topic is shown too", others)


def beam(store, folder, half, show):
    found = []
    for history in load_beam(folder)[half::2]:
        memory = store.scoped(history.name)
        memory.remember(history.messages())
        for question in history.questions:
            if question.type == "instruction following":
                search = {"kinds": ["message"], "limit": 10, "budget": None, "track": False}
                keys = {item.key for item in memory.recall(question.text, **search).items}
                found.append(len(question.evidence & keys) / len(question.evidence))
                show("missed", [] if found[-1] else [question.text])
    yield share("BEAM: instruction following, recall@10", found)


def wordings(store, _, half, show):
    _, *parts = re.split(r"(?m)^\[(\w+)\]\n", Path(__file__).with_name("wordings.txt").read_text())
    lines = {k: v.splitlines()[half::2] for k, v in zip(parts[::2], parts[1::2], strict=True)}
    for part in ("standing", "passing"):
        kept = []
        for number, line in enumerate(lines[part]):
            memory = store.scoped(f"{part}-{number}")
            memory.remember(line)
            kept.append(bool(rules_in(memory.records())))
            show(part, [line] if kept[-1] != (part == "standing") else [])
        yield share(f"Our wordings: {part} ones kept as rules", kept)
    yield from developers(store, half, show)
    memory, led = store.scoped("bears"), []
    pairs = [line.split(" => ") for line in lines["bears"]]
    ids = [memory.add_fact(rule, entity="user", type="rule").ids[0] for rule, _ in pairs]
    for id_, (rule, task) in zip(ids, pairs, strict=True):
        led.append(id_ in [item.id for item in memory.recall(task, track=False).items])
        show("missed", [] if led[-1] else [(rule, task)])
    yield share("Our wordings: a task brings up its rule", led)
    shown = [bool(memory.recall(query, track=False).items) for query in UNRELATED]
    yield share("Our wordings: an unrelated question brings up a rule", shown)


def developers(store, half, show):
    """What developers type to a coding agent."""
    path = Path(__file__).with_name(f"developers-{'held-out' if half else 'tuning'}.txt")
    lines = list(enumerate(path.read_text().splitlines()))
    for mark, part in (("+", "standing"), ("-", "one-off")):
        kept = []
        for number, line in (pair for pair in lines if pair[1].startswith(mark)):
            memory = store.scoped(f"developer-{number}")
            memory.remember(line[2:])
            kept.append(bool(rules_in(memory.records())))
            show(part, [line] if kept[-1] != (mark == "+") else [])
        yield share(f"Developers' wordings: {part} ones kept as rules", kept)


def real_turns(store, folder, half, _):
    """Counts the real steps that get a warning about the rules drawn before them."""
    warned = []
    for name, episodes in coding.streams(folder, "human.*"):
        memory, has_rules = store.scoped(name), False
        for episode in episodes[half::2]:
            steps = [type(s)(s.action, arguments=s.arguments) for s in coding.steps(episode)]
            for place, step in enumerate(steps if has_rules else ()):
                warned.append(bool(memory.advise(step, earlier=steps[:place], track=False).items))
            for said in (episode["task"], *(turn["text"] for turn in episode["user_turns"])):
                derived = memory.remember(said).derived if said.strip() else ()
                has_rules |= bool(rules_in(memory.get(entry.id) for entry in derived))
    yield share("Real steps that get a warning", warned or [0])


def main():
    sets = {"memorycode": memorycode, "prefeval": prefeval, "beam": beam, "coding": real_turns}
    parser = argparse.ArgumentParser(description=__doc__)
    for name in sets:
        parser.add_argument(f"--{name}", type=Path, help="the set's folder")
    parser.add_argument("--tuning", action="store_true", help="use the even half, and list misses")
    options, rows = parser.parse_args(), []

    def show(what, cases):
        for case in cases if options.tuning else ():
            print(what, case)

    chosen = [(score, getattr(options, name)) for name, score in sets.items()]
    for score, folder in [pair for pair in chosen if pair[1]] or [(wordings, None)]:
        embedder = None if score is real_turns else CachedEmbedder()
        with Memory(":memory:", embedder=embedder) as store:
            rows += score(store, folder, 0 if options.tuning else 1, show)
    print_table("Rules", ["Measure", "%", "Of"], rows)


if __name__ == "__main__":
    main()
