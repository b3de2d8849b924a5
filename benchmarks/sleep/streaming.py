"""What the sleep benchmarks share: a clock, the arms compared, and resumable results."""

import json
import time
from datetime import UTC, datetime

from benchmarks.support.embeddings import cache_folder
from wellworn.engine.lifecycle import DECAY_RATE
from wellworn.sleep.importance import PAPER_WEIGHTS

# The settings that go with a budget in each arm that forgets by sleeping.
POLICIES = {
    "wellworn": {},
    "paper's formula": {"importance_weights": PAPER_WEIGHTS, "decay_rate": DECAY_RATE},
}
BASELINES = ("newest first", "random")


class Clock:
    def __init__(self):
        self.now = datetime(2000, 1, 1, tzinfo=UTC)

    def __call__(self):
        return self.now


def baseline(arm, items, budget, rng, cost=lambda item: 1):
    """What a baseline keeps of `items`, which are in time order."""
    places = list(range(len(items)))[::-1]
    if arm == "random":
        rng.shuffle(places)
    kept = []
    for place in places:
        budget -= cost(items[place])
        if budget < 0:
            break
        kept.append(place)
    return [items[place] for place in sorted(kept)]


class Results:
    """Finished runs, kept on disk so that a long benchmark can be stopped and resumed."""

    def __init__(self, name, options):
        self._path = cache_folder() / f"sleep-{name}.json"
        resumes = options.resume and self._path.exists()
        self._runs = json.loads(self._path.read_text()) if resumes else {}
        self._deadline = time.monotonic() + options.seconds

    def get(self, key, run):
        if key not in self._runs:
            if time.monotonic() > self._deadline:
                raise SystemExit(f"Stopped after {len(self._runs)} runs. Go on with --resume.")
            self._runs[key] = run()
            self._path.write_text(json.dumps(self._runs))
        return self._runs[key]


def add_run_options(parser):
    parser.add_argument("--resume", action="store_true", help="keep the runs already finished")
    parser.add_argument("--seconds", type=float, default=float("inf"), help="stop after this long")
