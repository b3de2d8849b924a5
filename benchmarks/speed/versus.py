"""Wellworn and Mem0 side by side, with the same embedding model.

Mem0 runs from an environment of its own, which needs `pip install . mem0ai`. It has no language
model (`infer=False`) and uses its default local Qdrant store. For single calls the two take turns
in one process, so a busy machine slows both. For the rest, each has a process of its own.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from functools import partial
from statistics import fmean

from benchmarks.speed.corpus import Corpus
from benchmarks.speed.measures import by_turns, bytes_under, cold_seconds, peak_megabytes, seconds
from benchmarks.support.conversations import load_locomo
from benchmarks.support.embeddings import CachedEmbedder
from benchmarks.support.tables import print_table
from wellworn import Memory, MiniLM

SIZE, CALLS = 5_000, 200


class Wellworn:
    def __init__(self, folder, embedder):
        self._memory = Memory(f"{folder}/memory.db", embedder=embedder)

    def add(self, scope, messages):
        self._memory.scoped(scope).remember(messages)

    def search(self, scope, query, top_ten=False):
        options = {"limit": 10, "budget": None, "kinds": ["message"]} if top_ten else {}
        return [item.text for item in self._memory.scoped(scope).recall(query, **options).items]

    def close(self):
        self._memory.close()


class Mem0:
    def __init__(self, folder, embedder):
        os.environ.update(MEM0_TELEMETRY="False", MEM0_DIR=folder, OPENAI_API_KEY="unused")
        import mem0

        store = {"path": f"{folder}/qdrant", "on_disk": True, "embedding_model_dims": 384}
        config = {"vector_store": {"provider": "qdrant", "config": store}}
        self._memory = mem0.Memory.from_config(
            {**config, "history_db_path": f"{folder}/history.db"}
        )
        self._memory.embedding_model, self._model = self, embedder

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


class Switched:
    """An embedder that reads its vectors from disk until the timing starts."""

    name = MiniLM.name

    def __init__(self):
        self.model = CachedEmbedder()

    def embed(self, texts):
        return self.model.embed(texts)


def single_calls(path):
    corpus, embedder = Corpus(path), Switched()
    messages = list(corpus.messages(0, SIZE + CALLS))
    calls = {"add": [[message] for message in messages[SIZE:]], "search": corpus.queries[:CALLS]}
    with tempfile.TemporaryDirectory() as folder:
        systems = [Wellworn(folder, embedder), Mem0(folder, embedder)]
        for system in systems:
            system.add("one", messages[:SIZE])
        embedder.model = MiniLM()
        rows = []
        for verb, inputs in calls.items():
            ours, theirs = by_turns([partial(getattr(s, verb), "one") for s in systems], inputs)
            for clock, own, other in zip(("ms", "ms of CPU"), ours, theirs, strict=True):
                rows.append([f"One {verb}, {clock}", own, other, f"{other / own:.2f}"])
        for system in systems:
            system.close()
    print_table(f"Among {SIZE:,} messages", ["Medians", "Wellworn", "Mem0", "Ratio"], rows)


def bulk(system, folder, path):
    corpus = Corpus(path)
    messages = list(corpus.messages(0, SIZE))
    system.add("warm", messages[:1])
    adding = seconds(system.add, "one", messages)
    for query in corpus.queries[:20]:
        system.search("one", query)
    peak = peak_megabytes()
    system.close()
    texts = [f"{message.speaker}: {message.text}" for message in messages[::5]]
    (embedder := MiniLM()).embed(["warm"])
    return {
        "Bulk adds a second": SIZE / adding,
        "The embedder alone, texts a second": len(texts) / seconds(embedder.embed, texts),
        "Peak memory, MB": peak,
        "Disk, KB a message": bytes_under(folder) / SIZE / 1000,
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
        results |= json.loads(subprocess.check_output(command("bulk", timed)))
        results["First result, ms"] = 1000 * cold_seconds(command("first_result", timed))
    return results


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("locomo")
    parser.add_argument("--mem0-python", help="the Python of Mem0's environment")
    parser.add_argument("--single", action="store_true", help="only single calls, in this Python")
    parser.add_argument("--run", nargs=3, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.run:
        name, job, folder = options.run
        system = {"wellworn": Wellworn, "mem0": Mem0}[name](folder, MiniLM())
        jobs = {"bulk": bulk, "quality": quality, "first_result": first_result}
        print(json.dumps(jobs[job](system, folder, options.locomo)))
        return
    if options.single:
        single_calls(options.locomo)
        return
    single = [options.mem0_python, "-m", __spec__.name, options.locomo, "--single"]
    subprocess.run(single, check=True)
    ours = column(sys.executable, "wellworn", options.locomo)
    theirs = column(options.mem0_python, "mem0", options.locomo)
    print_table("Side by side", ["", "Wellworn", "Mem0"], [[n, ours[n], theirs[n]] for n in ours])


if __name__ == "__main__":
    main()
