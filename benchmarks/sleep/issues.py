"""Precision and recall of retention on a stream of issue-tracker events.

    python -m benchmarks.sleep.issues EVENTS.jsonl.xz

Each issue is a session. The scope sleeps every 14 days, with a budget of 42% of the events so far,
and is scored after each sleep that has 90 days of stream behind it and ahead of it. An event is
needed if its issue has an event, or is referred to, in the next 90 days.
Data: github.com/bitcoin-data/github-metadata-backup-bitcoin-core-gui, flattened to JSON Lines with
`time`, `number`, `kind`, `event`, `actor` and, where present, `title`, `body`, `label` and `refs`.
"""

import argparse
import json
import lzma
import random
from bisect import bisect_right
from datetime import datetime, timedelta
from functools import partial
from statistics import fmean

from benchmarks.sleep import streaming
from benchmarks.support.embeddings import CachedEmbedder
from benchmarks.support.tables import print_table
from wellworn import Memory, Message

KEPT_SHARE = 0.42
HORIZON = timedelta(days=90)
SLEEP_EVERY = timedelta(days=14)


def load(path):
    with lzma.open(path, "rt", encoding="utf-8") as lines:
        events = [json.loads(line) for line in lines]
    return [
        {**event, "key": str(place), "at": datetime.fromisoformat(event["time"])}
        for place, event in enumerate(events)
    ]


def message(event):
    said = " ".join(event.get(name) or "" for name in ("label", "title", "body"))
    text = f"{event['event']} on {event['kind']} #{event['number']}: {said}".strip(": ")
    labels = {"at": event["at"], "session": str(event["number"]), "key": event["key"]}
    return Message(text, speaker=event["actor"] or None, **labels)


def sleeps(events):
    """The time of each sleep, with the number of events before it and in the next 90 days."""
    times = [event["at"] for event in events]
    now = times[0] + SLEEP_EVERY
    while now + HORIZON <= times[-1]:
        yield now, bisect_right(times, now), bisect_right(times, now + HORIZON)
        now += SLEEP_EVERY


def kept_by_sleeping(events, policy, embedder):
    clock, written = streaming.Clock(), 0
    with Memory(":memory:", embedder=embedder, clock=clock) as memory:
        kept = {}
        for now, seen, _ in sleeps(events):
            clock.now = now
            arrived = events[written:seen]
            receipt = memory.remember([message(event) for event in arrived])
            kept |= dict(zip((entry.id for entry in receipt.entries), arrived, strict=True))
            memory.configure(max_records=int(KEPT_SHARE * seen), **policy)
            for change in memory.sleep().of("forgotten"):
                del kept[change.id]
            written = seen
            yield list(kept.values())


def kept_by(arm, events, embedder):
    if arm in streaming.POLICIES:
        return kept_by_sleeping(events, streaming.POLICIES[arm], embedder)
    share, rng = 1.0 if arm == "keep everything" else KEPT_SHARE, random.Random(0)
    return (
        streaming.baseline(arm, events[:seen], int(share * seen), rng)
        for _, seen, _ in sleeps(events)
    )


def run(arm, events, embedder):
    """Precision, recall and the share kept, at each sleep that is scored."""
    scores = []
    for (now, seen, ahead), kept in zip(
        sleeps(events), kept_by(arm, events, embedder), strict=True
    ):
        future = events[seen:ahead]
        live = {number for event in future for number in (event["number"], *event.get("refs", ()))}
        needed = sum(event["number"] in live for event in events[:seen])
        if now - events[0]["at"] >= HORIZON:
            hits = sum(event["number"] in live for event in kept)
            scores.append((hits / len(kept), hits / needed, len(kept) / seen))
    return scores


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path")
    parser.add_argument("--keywords", action="store_true", help="run without an embedder")
    streaming.add_run_options(parser)
    options = parser.parse_args()
    events, embedder = load(options.path), None if options.keywords else CachedEmbedder()
    results, rows = streaming.Results("issues", options), []
    for arm in (*streaming.POLICIES, *streaming.BASELINES, "keep everything"):
        scores = results.get(f"{arm} {options.keywords}", partial(run, arm, events, embedder))
        rows.append([arm, *(f"{100 * fmean(column):.1f}" for column in zip(*scores, strict=True))])
    title = f"{len(events):,} events; means over {len(scores)} sleeps"
    print_table(title, ["Arm", "Precision", "Recall", "% kept"], rows)


if __name__ == "__main__":
    main()
