"""The time of one sleep over 1,000 new records, in stores of 10,000 and 100,000.

    python -m benchmarks.sleep.scale

The messages are generated, and their vectors are hashed from their words: sleep reads stored
vectors and embeds nothing here, so the embedder does not bear on its time.
"""

import argparse
import random
import shutil
import tempfile
import time
import zlib
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np

from benchmarks.support.embeddings import cache_folder
from benchmarks.support.tables import print_table
from wellworn import Memory, Message
from wellworn.sleep.calibration import corpus

NEW = 1_000
START = datetime(2020, 1, 1, tzinfo=UTC)
WORDS = [word for turn in corpus() for word in turn.text.lower().split()]


class HashedWords:
    name = "hashed-words"

    def embed(self, texts):
        vectors = np.zeros((len(texts), 384), np.float32)
        for vector, text in zip(vectors, texts, strict=True):
            vector[[zlib.crc32(word.encode()) % 384 for word in text.split()]] = 1
        return vectors


def messages(start, stop):
    for number in range(start, stop):
        text = " ".join(random.Random(number).choices(WORDS, k=20))
        yield Message(text, session=f"s{number // 20}", at=START + timedelta(minutes=20 * number))


def consolidated_store(size):
    """It is kept between runs, and a half-built one is resumed."""
    path = cache_folder() / f"sleep-scale-{size}.db"
    with Memory(path, embedder=HashedWords()) as memory:
        stored = memory.stats().records.get("message", 0)
        for start in range(stored, size, 5_000):
            memory.remember(messages(start, min(start + 5_000, size)))
        memory.sleep()
    return path


def timed_sleep(memory):
    started, cpu_started = time.perf_counter(), time.process_time()
    memory.sleep()
    return f"{time.perf_counter() - started:.2f} ({time.process_time() - cpu_started:.2f})"


def measure(size):
    with tempfile.TemporaryDirectory() as folder:
        copy = shutil.copy(consolidated_store(size), Path(folder) / "memory.db")
        with Memory(copy, embedder=HashedWords()) as memory:
            idle = timed_sleep(memory)
            memory.remember(messages(size, size + NEW))
            lossless = timed_sleep(memory)
            memory.configure(max_records=memory.sleep().size.records)
            memory.remember(messages(size + NEW, size + 2 * NEW))
            return [f"{size:,}", idle, lossless, timed_sleep(memory)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", type=int, nargs="*", default=[10_000, 100_000])
    rows = [measure(size) for size in parser.parse_args().sizes]
    print_table(
        "Seconds for a sleep, with CPU seconds in brackets",
        ["Store", "Nothing new", "1,000 new", "1,000 new, 1,000 forgotten"],
        rows,
    )


if __name__ == "__main__":
    main()
