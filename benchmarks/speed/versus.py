"""Wellworn and Mem0 side by side, each in its own process, with the same embedding model.

Mem0 runs from an environment of its own, which needs `pip install . mem0ai`. It has no language
model (`infer=False`) and uses its default local Qdrant store.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from statistics import fmean

from benchmarks.speed.corpus import Corpus
from benchmarks.speed.measures import bytes_under, cold_seconds, median_ms, peak_megabytes, seconds
from benchmarks.support.conversations import load_locomo
from benchmarks.support.tables import print_table
from wellworn import Memory, MiniLM

SIZE = 5_000


class Wellworn:
    def __init__(self, folder):
        self._memory = Memory(f"{folder}/memory.db")

    def add(self, scope, messages):
        self._memory.scoped(scope).remember(messages)

    def search(self, scope, query, top_ten=False):
        options = {"limit": 10, "budget": None, "kinds": ["message"]} if top_ten else {}
        return [item.text for item in self._memory.scoped(scope).recall(query, **options).items]

    def close(self):
        self._memory.close()


class Mem0:
    def __init__(self, folder):
        os.environ.update(MEM0_TELEMETRY="False", MEM0_DIR=folder, OPENAI_API_KEY="unused")
        import mem0

        store = {"path": f"{folder}/qdrant", "on_disk": True, "embedding_model_dims": 384}
        config = {"vector_store": {"provider": "qdrant", "config": store}}
        self._memory = mem0.Memory.from_config(
            {**config, "history_db_path": f"{folder}/history.db"}
        )
        self._memory.embedding_model, self._model = self, MiniLM()

    def embed(self, text, action=None):
        return self.embed_batch([text])[0]

    def embed_batch(self, texts, action=None):
        return self._model.embed(texts).tolist()

    def add(self, scope, messages):
        turns = [{"role": "user", "content": f"{m.speaker}: {m.text}"} for m in messages]
        self._memory.add(turns, user_id=scope, infer=False)

    def search(self, scope, query, top_ten=False):
        found = self._memory.search(query, filters={"user_id": scope}, top_k=10)["results"]
        return [result["memory"].partition(": ")[2] for result in found]

    def close(self):
        self._memory.vector_store.client.close()


def speed(system, folder, path):
    corpus = Corpus(path)
    messages = list(corpus.messages(0, SIZE + 100))
    system.add("warm", messages[:1])
    bulk = seconds(system.add, "one", messages[:SIZE])
    adds = [seconds(system.add, "one", [message]) for message in messages[SIZE:]]
    searches = [seconds(system.search, "one", query) for query in corpus.queries[:100]]
    peak = peak_megabytes()
    system.close()
    texts = [f"{message.speaker}: {message.text}" for message in messages[:SIZE]]
    (embedder := MiniLM()).embed(["warm"])
    return {
        "Search at 5,000 messages, ms": median_ms(searches),
        "One add, ms": median_ms(adds),
        "Bulk adds a second": SIZE / bulk,
        "The embedder alone, texts a second": SIZE / seconds(embedder.embed, texts),
        "Peak memory, MB": peak,
        "Disk, KB a message": bytes_under(folder) / len(messages) / 1000,
    }


def quality(system, folder, path):
    shares = []
    for history in load_locomo(path):
        system.add(history.name, list(history.messages()))
        texts = {turn.key: turn.text for turn in history.turns}
        for question in history.questions:
            found = system.search(history.name, question.text, top_ten=True)
            shares.append(fmean(texts[key] in found for key in question.evidence))
    return {"LoCoMo evidence recall@10, %": 100 * fmean(shares)}


def first_result(system, folder, path):
    return {"found": len(system.search("one", "What did they paint?"))}


def column(python, name, path):
    def command(job, folder):
        return [python, "-m", __spec__.name, path, "--run", name, job, folder]

    with tempfile.TemporaryDirectory() as timed, tempfile.TemporaryDirectory() as scored:
        results = json.loads(subprocess.check_output(command("quality", scored)))
        results |= json.loads(subprocess.check_output(command("speed", timed)))
        results["First result, ms"] = 1000 * cold_seconds(command("first_result", timed))
    return results


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("locomo")
    parser.add_argument("--mem0-python", help="the Python of Mem0's environment")
    parser.add_argument("--run", nargs=3, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.run:
        name, job, folder = options.run
        system = {"wellworn": Wellworn, "mem0": Mem0}[name](folder)
        jobs = {"speed": speed, "quality": quality, "first_result": first_result}
        print(json.dumps(jobs[job](system, folder, options.locomo)))
        return
    ours = column(sys.executable, "wellworn", options.locomo)
    theirs = column(options.mem0_python, "mem0", options.locomo)
    print_table("Side by side", ["", "Wellworn", "Mem0"], [[n, ours[n], theirs[n]] for n in ours])


if __name__ == "__main__":
    main()
