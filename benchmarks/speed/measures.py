import statistics
import subprocess
import time
from pathlib import Path


def seconds(call, *arguments, **options):
    started = time.perf_counter()
    call(*arguments, **options)
    return time.perf_counter() - started


def median_ms(times):
    return 1000 * statistics.median(times)


def cold_seconds(command, runs=5, **options):
    """The median time of a command, each run in a new process."""
    quiet = {"check": True, "capture_output": True, "text": True, **options}
    return statistics.median(seconds(subprocess.run, command, **quiet) for _ in range(runs))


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
