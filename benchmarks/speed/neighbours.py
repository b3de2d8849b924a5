"""One tenant's recall on PostgreSQL, while 16 threads of its process write for another tenant."""

import argparse
import secrets
import statistics
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from benchmarks.speed.measures import median_ms, seconds
from benchmarks.support.tables import print_table
from wellworn import Memory, MiniLM

WRITERS = 16
MESSAGES = 1_000
RECALLS = 20
ROUNDS = 3


def notes(start, count):
    return [
        f"Parcel {n} went to depot {n % 7} on day {n % 90}" for n in range(start, start + count)
    ]


def recall_times(memory):
    times = []
    for number in range(RECALLS):
        times.append(seconds(memory.recall, f"Where did parcel {number * 37} go?"))
        time.sleep(0.01)
    return times


def recall_times_beside_writes(quiet, busy, batch):
    stop = threading.Event()

    def write():
        while not stop.is_set():
            busy.remember(notes(secrets.randbelow(10**9), batch))

    with ThreadPoolExecutor(WRITERS) as pool:
        writers = [pool.submit(write) for _ in range(WRITERS)]
        try:
            time.sleep(0.5)
            return recall_times(quiet)
        finally:
            stop.set()
            for writer in writers:
                writer.result()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url", help="a throwaway database with no store yet")
    parser.add_argument("--no-embedder", action="store_true", help="spare the cores its work")
    options = parser.parse_args()
    with Memory(options.url, embedder=None if options.no_embedder else MiniLM()) as root:
        quiet, busy = (root.scoped(secrets.token_hex(8)) for _ in range(2))
        quiet.remember(notes(0, MESSAGES))
        recall_times(quiet)
        times = {0: [], 1: [], 50: []}
        for _ in range(ROUNDS):
            for batch, taken in times.items():
                taken += (
                    recall_times_beside_writes(quiet, busy, batch) if batch else recall_times(quiet)
                )
    rows = [
        [
            f"{batch} at a time" if batch else "None",
            round(median_ms(taken), 1),
            round(1000 * statistics.quantiles(taken, n=20)[-1], 1),
            round(median_ms(taken) / median_ms(times[0]), 1),
        ]
        for batch, taken in times.items()
    ]
    header = ["The other's writes", "p50, ms", "p95, ms", "p50 over quiet"]
    print_table(f"Recall among {MESSAGES:,} messages", header, rows)


if __name__ == "__main__":
    main()
