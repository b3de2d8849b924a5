"""python -m benchmarks.masking [FOLDER ...] [--locomo FILE] [--show]

Reports misses on the made-up forms, the share of lines changed in the folders' source files, the
turns of conversation changed, and how time grows on hostile input.
"""

import argparse
import time
from collections import Counter
from pathlib import Path

from benchmarks.masking.forms import filled, is_missed, load
from benchmarks.support.conversations import load_locomo
from wellworn.text.secrets import mask

SEEDS = range(20)
SUFFIXES = {
    ".py",
    ".pyi",
    ".js",
    ".ts",
    ".go",
    ".rs",
    ".c",
    ".h",
    ".java",
    ".rb",
    ".pl",
    ".pm",
    ".sh",
}
HOSTILE = [
    *("pass", "password=", 'password="', 'token=\\"', "password=$a", "key: ", "secret>", "key "),
    *("password=a1b2c3 ", "-eyJ", "sk-", "://a:", "mysql ", "mysql -a ", "cookie: a=", "a", " "),
    *("-----BEGIN PRIVATE KEY-----", "\x1b[0m", "echo a |", "bearer ", "authorization:", "pwd=“"),
    *("secret=Q9M4RBQI3DGKU6JXAMF7D", "adminPassword: guitar", "abcd12 ", "{value:", "secret:\n"),
    *("$ cat key\nAb3dEf9hIj\n", "the key is:\nab12cd\n", "a:b@", "jwt.sign({", "acl setuser "),
]


def misses(show):
    for name in ("tuning", "held-out"):
        forms = load(name)
        missed = [(form, seed) for form in forms for seed in SEEDS if is_missed(mask, form, seed)]
        share = len(missed) / len(forms) / len(SEEDS)
        print(f"{name}: {len(forms)} forms, {len(SEEDS)} values each, {share:.1%} missed")
        for form, seed in dict(missed).items() if show else ():
            count = sum(form == other for other, _ in missed)
            print(f"  {count:2} {mask(filled(form, seed)[0])!r:.150}")


def changes(folders, show):
    lines, changed, chars, seconds = Counter(), Counter(), 0, 0.0
    for path in (path for folder in folders for path in sorted(folder.rglob("*"))):
        if path.suffix not in SUFFIXES or not path.is_file():
            continue
        text = path.read_text(encoding="utf-8", errors="replace")
        began = time.process_time()
        masked = mask(text)
        seconds += time.process_time() - began
        chars += len(text)
        lines[path.suffix] += text.count("\n") + 1
        if masked != text:
            lost = Counter(text.split("\n")) - Counter(masked.split("\n"))
            changed[path.suffix] += lost.total()
            for line in list(lost)[:3] if show else ():
                print(f"  {path.name}: {line.strip():.150}")
    for suffix, count in lines.most_common():
        print(f"{suffix}: {changed[suffix]:,} of {count:,} lines changed")
    if lines:
        share = changed.total() / lines.total()
        print(f"all: {share:.4%} of {lines.total():,} lines, {chars / seconds / 1e6:.1f} MB/s")


def prose(path):
    turns = [turn.text for history in load_locomo(path) for turn in history.turns]
    began = time.process_time()
    changed = sum(mask(turn) != turn for turn in turns)
    each = (time.process_time() - began) / len(turns)
    print(f"LoCoMo: {changed} of {len(turns):,} turns changed, {each * 1e6:.0f} µs a turn")


def growth():
    def seconds(piece, size):
        began = time.process_time()
        mask(piece * (size // len(piece)))
        return time.process_time() - began

    slowest = max(HOSTILE, key=lambda piece: seconds(piece, 50_000))
    small, large = seconds(slowest, 100_000), seconds(slowest, 1_000_000)
    print(f"slowest hostile text, {slowest!r}: {small:.2f} s for 0.1 MB, {large:.2f} s for 1 MB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", type=Path)
    parser.add_argument("--locomo", type=Path, help="conversations that hold no credential")
    parser.add_argument("--show", action="store_true", help="print the misses and changed lines")
    options = parser.parse_args()
    misses(options.show)
    changes(options.folders, options.show)
    if options.locomo:
        prose(options.locomo)
    growth()
