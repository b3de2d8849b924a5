"""Replays recorded coding episodes past an advisor. Nothing in them is run.

A repeat is an episode's first meeting with an error that an earlier episode got past.
FIX: after a repeat, does the advice hold what really fixed it? Net takes off what the advice for
another error would have scored. WARN: is the coming error named before the command runs?
BRIEF: does the text given at the start hold the fix?
"""

import argparse
import json
import random
import statistics
import time
from collections import Counter

from benchmarks.lessons import labels
from benchmarks.support import coding
from wellworn import Memory

ADVICE_CHARS, BRIEF_CHARS = 600, 1600


class Wellworn:
    def __init__(self, embedder):
        self.memory = Memory(":memory:", embedder=embedder, settings={"background": False})

    def learn(self, episode):
        steps, outcome = coding.steps(episode)[-1000:], episode["outcome"]
        self.memory.record(coding.task(episode), steps=steps, outcome=outcome)

    def brief(self, task):
        return self.memory.core(budget=400)

    def advise(self, row, earlier):
        return self.memory.advise(coding.step(row), earlier=earlier, track=False).text


class NearestError:
    """The baseline: the likeliest past failure, with the next three commands that passed."""

    def __init__(self, embedder):
        self.by_error, self.by_command, self.by_task = [], {}, []

    def learn(self, episode):
        shell = [s for s in episode["steps"] if s["tool"] == "shell" and labels.acts(s["command"])]
        notes = []
        for at, row in enumerate(shell):
            note = ""
            if labels.has_failed(row):
                passed = (s for s in shell[at + 1 : at + 11] if not labels.has_failed(s))
                then = [" ".join(map(" ".join, labels.acts(s["command"])))[:190] for s in passed]
                notes.append(note := "\n".join([labels.error_of(row["output"]) or "", *then[:3]]))
                self.by_error.append((self._key(row), note))
            self.by_command[self._key({"command": row["command"]})] = note
        if notes:
            self.by_task.append((set(labels.words(episode["task"])), "\n".join(notes)))

    def brief(self, task):
        return self._nearest(set(labels.words(task)), self.by_task)

    def advise(self, row, earlier):
        if "output" in row:
            return self._nearest(self._key(row), self.by_error)
        return self._nearest(self._key(row), self.by_command.items(), least=0.5)

    @staticmethod
    def _key(row):
        error = labels.words(labels.error_of(row.get("output", "")) or "")
        return frozenset(error).union(*labels.acts(row["command"]))

    @staticmethod
    def _nearest(key, rows, least=1e-9):
        scored = ((len(key & own) / (len(key | own) or 1), text) for own, text in reversed(rows))
        likeness, text = max(scored, key=lambda pair: pair[0], default=(0, ""))
        return text if likeness >= least else ""


def in_time_order(episodes):
    """Each episode, with those that have ended since the one before. People's episodes overlap."""
    running = []
    for episode in episodes:
        ended = [e for e in running if e.get("end", "") <= episode.get("start", "")]
        running = [e for e in running if not any(e is done for done in ended)] + [episode]
        yield episode, ended


def replay(advisor, episodes, counts, served, seconds):
    got_past, answers = set(), []
    for episode, ended in in_time_order(episodes):
        for past in ended:
            advisor.learn(past)
            got_past |= {f.error for f in labels.failures(past["steps"]).values() if f.recovered}
        failures, steps, met = labels.failures(episode["steps"]), coding.steps(episode), {None}
        briefing = advisor.brief(episode["task"])[:BRIEF_CHARS]
        for at, row in enumerate(episode["steps"]):
            error, _, fix = failures.get(at, (None, False, None))
            is_first = error not in met
            met.add(error)
            if row["tool"] != "shell" or row.get("rejected"):
                continue
            is_repeat = is_first and error in got_past
            started = time.process_time()
            warning = advisor.advise({"tool": "shell", "command": row["command"]}, steps[:at])
            seconds.append(time.process_time() - started)
            is_right = bool(error) and labels.holds(warning[:ADVICE_CHARS], labels.words(error))
            counts.update(commands=1, repeats=is_repeat, caught=is_repeat and is_right)
            counts.update(warnings=bool(warning), right=is_right)
            advice = advisor.advise(row, steps[:at])[:ADVICE_CHARS] if at in failures else ""
            served += [(row, text) for text in (warning, advice) if text]
            if is_first and fix:
                decoy = next((text for other, text in reversed(answers) if other != error), "")
                answers.append((error, advice))
                shown = {"fixed": advice, "decoyed": decoy, "briefed": briefing}
                if is_repeat:
                    counts.update({name: labels.holds(text, fix) for name, text in shown.items()})
                    counts["fixable"] += 1


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("traces", help="a folder of coding traces")
    parser.add_argument("--baseline", action="store_true", help="score the nearest past error")
    parser.add_argument("--embedder", default="none", help="advice does not depend on it")
    parser.add_argument("--sample", type=int, default=0, help="print this much advice, to read")
    parser.add_argument("--seed", type=int, default=1, help="of the sample")
    options = parser.parse_args()
    counts, served, seconds = Counter(), [], []
    for _, episodes in coding.streams(options.traces):
        advisor = (NearestError if options.baseline else Wellworn)(options.embedder)
        replay(advisor, episodes, counts, served, seconds)
    for row, text in random.Random(options.seed).sample(served, options.sample):
        print(json.dumps([row["command"][:200], row["output"][-160:], text], ensure_ascii=False))

    def share(part, whole):
        return f"{100 * counts[part] / max(counts[whole], 1):.0f}%"

    counts["net"] = counts["fixed"] - counts["decoyed"]
    print(f"FIX of {counts['fixable']}: net {share('net', 'fixable')}", end=", ")
    print(f"raw {share('fixed', 'fixable')}")
    print(f"WARN of {counts['repeats']}: recall {share('caught', 'repeats')}", end=", ")
    print(f"precision {share('right', 'warnings')}, on {share('warnings', 'commands')} of commands")
    print(f"BRIEF {share('briefed', 'fixable')}")
    print(f"A warning's median time: {1000 * statistics.median(seconds):.1f} ms")


if __name__ == "__main__":
    main()
