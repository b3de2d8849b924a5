"""The package's files, lines and layers, and the files in which one warm call runs a function."""

import argparse
import sys
import tempfile
import tomllib
from collections import defaultdict
from pathlib import Path

import wellworn
from benchmarks.support.tables import print_table
from wellworn import Memory

PACKAGE = Path(wellworn.__file__).parent
SAID = ["I live in Lisbon.", "We painted the lake at sunrise.", "The pottery class was fun."]


def touched(call, *arguments):
    """The names of the functions that ran, by file."""
    found = defaultdict(set)

    def note(frame, event, _):
        path = Path(frame.f_code.co_filename)
        if event == "call" and path.is_relative_to(PACKAGE):
            found[path.relative_to(PACKAGE).as_posix()].add(frame.f_code.co_qualname)

    sys.setprofile(note)
    try:
        call(*arguments)
    finally:
        sys.setprofile(None)
    return found


def layers():
    project = tomllib.loads((PACKAGE.parents[1] / "pyproject.toml").read_text())
    contracts = project["tool"]["importlinter"]["contracts"]
    return next(len(contract["layers"]) for contract in contracts if "layers" in contract)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--functions", action="store_true", help="list what ran in each file")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, Memory(f"{folder}/memory.db") as memory:
        for text in SAID:
            memory.remember(text)
            memory.recall(text)
        calls = {
            "remember": touched(memory.remember, "The hike along the coast took all day."),
            "recall": touched(memory.recall, "What did we paint?"),
        }
    sizes = [len(path.read_text("utf-8").splitlines()) for path in PACKAGE.rglob("*.py")]
    header = ["Files", "Lines", "Layers", *(f"Files in one `{name}`" for name in calls)]
    print_table(
        "Footprint", header, [[len(sizes), sum(sizes), layers(), *map(len, calls.values())]]
    )
    for name, files in calls.items() if options.functions else ():
        rows = [[path, ", ".join(sorted(files[path]))] for path in sorted(files)]
        print_table(name, ["File", "Functions"], rows)


if __name__ == "__main__":
    main()
