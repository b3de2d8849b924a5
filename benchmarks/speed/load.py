"""Two servers and two workers on one PostgreSQL, under mixed load from 32 clients in 1,000 scopes.

With --restart, a server and a worker are killed and the database is restarted along the way. A
client repeats a failed write under the same key. Give it an empty database.
"""

import argparse
import random
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx
import numpy as np

from wellworn import Memory

CLIENTS, SCOPES = 32, 1_000


class Cluster(ExitStack):
    def __init__(self, url):
        super().__init__()
        self._url, self._logs = url, Path(self.enter_context(tempfile.TemporaryDirectory()))
        serve = ("serve", "--port=0", "--no-worker", "--rate=100000")
        self.servers = [self._start(f"server{n}", *serve) for n in range(2)]
        self.workers = [self._start(f"worker{n}", "worker") for n in range(2)]
        self.addresses = [self._address(f"server{n}") for n in range(2)]

    def _start(self, name, *arguments):
        command = [sys.executable, "-m", "wellworn", *arguments, "--db", self._url]
        log = self.enter_context((self._logs / name).open("w"))
        process = self.enter_context(subprocess.Popen(command, stderr=log, stdout=log))
        self.callback(process.terminate)
        return process

    def _address(self, name):
        while not (found := re.search(r"http://\S+", (self._logs / name).read_text())):
            time.sleep(0.2)
        return found[0]


class Client:
    def __init__(self, number, addresses):
        self._number, self._addresses, self._luck = number, addresses, random.Random(number)
        self.times, self.statuses, self.written, self.leaks = [], Counter(), [], 0

    def run(self, until):
        with httpx.Client(timeout=60, trust_env=False) as http:
            while time.monotonic() < until:
                scope, draw = f"user-{self._luck.randrange(SCOPES)}", self._luck.random()
                key = f"{self._number}-{len(self.written)}"
                text = f"Parcel {key} for {scope} has left"
                if draw < 0.6:
                    items = self._post(http, scope, "recall", query=f"parcel {key}")["items"]
                    self.leaks += sum(f" {scope} " not in item["text"] for item in items)
                    continue
                if draw < 0.9:
                    self._post(http, scope, "remember", content=text, key=key)
                else:
                    self._post(http, scope, "record", task=text, outcome=True, agent="a", key=key)
                self.written.append((scope, key))

    def _post(self, http, scope, verb, **body):
        started = time.perf_counter()
        for _ in range(300):
            with suppress(httpx.TransportError):
                address = self._luck.choice(self._addresses)
                response = http.post(f"{address}/v1/{verb}", params={"scope": scope}, json=body)
                self.statuses[response.status_code] += 1
                if response.is_success:
                    self.times.append(time.perf_counter() - started)
                    return response.json()
            time.sleep(0.1)
        raise RuntimeError(f"{verb} kept failing")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url")
    parser.add_argument("--seconds", type=int, default=60)
    parser.add_argument("--restart", help="a shell command that restarts the database")
    options = parser.parse_args()
    with Cluster(options.url) as cluster, ThreadPoolExecutor(CLIENTS) as pool:
        clients = [Client(number, cluster.addresses) for number in range(CLIENTS)]
        runs = [pool.submit(client.run, time.monotonic() + options.seconds) for client in clients]
        if options.restart:
            time.sleep(options.seconds / 3)
            cluster.servers[0].kill()
            cluster.workers[0].kill()
            time.sleep(options.seconds / 6)
            subprocess.run(options.restart, shell=True, check=True)
        for run in runs:
            run.result()
    report(clients, options)


def report(clients, options):
    times = [1000 * seconds for client in clients for seconds in client.times]
    written = Counter(write for client in clients for write in client.written)
    with Memory(options.url) as memory:
        stored = Counter(
            (scope.scope, version.key)
            for scope in map(memory.scoped, memory.scopes())
            for record in scope.records()
            for version in scope.history(record.id)
        )
    print(f"{len(times) / options.seconds:.0f} requests a second")
    print("p50 {:.0f} ms, p99 {:.0f} ms".format(*np.percentile(times, [50, 99])))
    print("Statuses:", dict(sum((client.statuses for client in clients), Counter())))
    print(f"Writes: {written.total()}, lost {(written - stored).total()}", end="")
    print(f", doubled {(stored - written).total()}. Leaks: {sum(c.leaks for c in clients)}")


if __name__ == "__main__":
    main()
