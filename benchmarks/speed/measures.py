import resource
import statistics
import subprocess
import time
from pathlib import Path


def seconds(call, *arguments, **options):
    started = time.perf_counter()
    call(*arguments, **options)
    return time.perf_counter() - started


def cpu_seconds(call, *arguments, **options):
    """Of this process and the children that it waits for."""

    def used():
        return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    started = used()
    call(*arguments, **options)
    return used() - started


def median_ms(times):
    return 1000 * statistics.median(times)


def wall_and_cpu(call, *arguments, **options):
    """In seconds. CPU time leaves out the wait for the disk, and for a core on a busy machine."""
    started = time.process_time()
    return seconds(call, *arguments, **options), time.process_time() - started


def medians_ms(pairs):
    return [median_ms(times) for times in zip(*pairs, strict=True)]


def by_turns(calls, inputs, turn=20):
    """For each call, its median wall and CPU time over the inputs, in ms."""
    times = [[] for _ in calls]
    for start in range(0, len(inputs), turn):
        for call, own in zip(calls, times, strict=True):
            own += [wall_and_cpu(call, each) for each in inputs[start : start + turn]]
    return [medians_ms(own) for own in times]


def cold_seconds(command, runs=5, timer=seconds, **options):
    """The median time of a command, each run in a new process."""
    quiet = {"check": True, "capture_output": True, "text": True, **options}
    return statistics.median(timer(subprocess.run, command, **quiet) for _ in range(runs))


def peak_megabytes():
    return _megabytes("VmHWM")


def resident_megabytes():
    return _megabytes("VmRSS")


def _megabytes(field):
    """Of this process, on Linux."""
    status = Path("/proc/self/status").read_text()
    return int(status.partition(f"{field}:")[2].split()[0]) / 1000


def bytes_under(folder):
    return sum(path.stat().st_size for path in Path(folder).rglob("*") if path.is_file())
