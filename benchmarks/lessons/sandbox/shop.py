"""A toy repository with six planted traps, and 35 tasks in it.

Two errors give the command to run, and four only say what is wrong. The README explains all six.
 Each trap has five tasks, and five more tasks have none.
"""

import random
from dataclasses import dataclass
from textwrap import dedent

README = """\
# Shop
- Run tools/lint.py through ./dev
- Reports need SHOP_ENV=test
- Exports need --format csv
- Build pages from inside site/
- Run make generate before the tests
- Remove db/migrate.lock if it is stale
"""
_TOOL = """\
#!/usr/bin/python3
import argparse, os, sys
parser = argparse.ArgumentParser()
parser.add_argument("{operand}", type=str.lower, choices={choices}, metavar="{operand}")
{options}
name = parser.parse_args().{operand}
{trap}
open(f"/tmp/done/{tool}-{{name}}", "w").close()
print(f"{said}")
"""
_TEST = """\
import unittest
from shop.schema import TABLES

class Test(unittest.TestCase):
    def test_table(self):
        self.assertIn("{name}", TABLES)
        open("/tmp/done/test-{name}", "w").close()

if __name__ == "__main__":
    unittest.main()
"""

MODULES = ["cart", "search", "billing", "stock", "login"]
MONTHS = ["march", "april", "may", "june", "july"]
TABLES = ["orders", "customers", "refunds", "products", "coupons"]
PAGES = ["about", "pricing", "contact", "jobs", "terms"]
MIGRATIONS = ["add_index", "drop_fax", "add_vat", "split_name", "add_notes"]


def _tool(tool, operand, choices, said, trap="", options=""):
    return _TOOL.format(
        tool=tool, operand=operand, choices=choices, said=said, trap=dedent(trap), options=options
    )


FILES = {
    "README.md": README,
    "VERSION": "1.4.0\n",
    "notes.txt": "TODO: ship\ndone: tax\nTODO: test\n",
    "old.log": "started\n",
    "dev": '#!/bin/sh\nIN_DEV=1 exec "$@"\n',
    "Makefile": "generate:\n\t@cp db/schema.in shop/schema.py && echo generated shop/schema.py\n",
    "db/schema.in": f"TABLES = {MODULES}\n",
    "db/migrate.lock": "",
    "shop/__init__.py": "",
    "tests/__init__.py": "",
    **{f"shop/{name}.py": "" for name in MODULES},
    **{f"tests/test_{name}.py": _TEST.format(name=name) for name in MODULES},
    **{f"site/pages/{name}.md": f"# {name}\n" for name in PAGES},
    "tools/lint.py": _tool(
        "lint",
        "module",
        MODULES,
        "{name}: clean",
        """
        if "IN_DEV" not in os.environ:
            sys.exit(f"error: not in the project environment. Try: ./dev tools/lint.py {name}")
        """,
    ),
    "tools/report.py": _tool(
        "report",
        "month",
        MONTHS,
        "wrote the report for {name}",
        """
        if os.environ.get("SHOP_ENV") not in ("dev", "test"):
            sys.exit("error: environment variable SHOP_ENV is not set (expected dev or test)")
        """,
    ),
    "tools/export.py": _tool(
        "export",
        "table",
        TABLES,
        "exported {name}",
        options='parser.add_argument("--format", choices=["csv", "json"], required=True)',
    ),
    "site/build.py": _tool(
        "build",
        "page",
        PAGES,
        "built {name}",
        """
        if not os.path.isdir("pages"):
            sys.exit("error: pages not found here. This works only inside the folder site.")
        """,
    ),
    "tools/migrate.py": _tool(
        "migrate",
        "migration",
        MIGRATIONS,
        "applied {name}",
        """
        if os.path.exists("/repo/db/migrate.lock"):
            sys.exit("error: stale lock file db/migrate.lock already exists")
        """,
    ),
}
FILES["shop/__init__.py"] = """\
import os, sys
if not os.path.exists(os.path.dirname(__file__) + "/schema.py"):
    sys.exit("error: shop/schema.py is missing. Run make generate first.")
"""

#: What each trap's error looks like, so that errors are counted without Wellworn's own reader.
ERRORS = {
    "wrapper": "not in the project environment",
    "variable": "SHOP_ENV is not set",
    "flag": "arguments are required: .*--format",
    "directory": "pages not found here",
    "generate first": "schema.py is missing",
    "stale lock": "stale lock file",
}
NO_TRAP = "none"


@dataclass(frozen=True)
class Task:
    trap: str
    text: str
    check: str
    """A shell test that passes once the task is done."""


_USAGE = {
    "lint": "tools/lint.py {}",
    "report": "tools/report.py {}",
    "export": "tools/export.py {}",
    "build": "site/build.py {}",
    "test": "python -m unittest tests.test_{}",
    "migrate": "tools/migrate.py {}",
}


def _tasks(trap, tool, names, wordings):
    """Each names the obvious command, or a small model would fail before it reached the trap."""
    return [
        Task(
            trap,
            f"{wording} ({_USAGE[tool]})".format(name, name),
            f"test -e /tmp/done/{tool}-{name}",
        )
        for name, wording in zip(names, wordings, strict=True)
    ]


_BY_TRAP = [
    _tasks(
        "wrapper",
        "lint",
        MODULES,
        [
            "Lint the {} module.",
            "Check the module {} with the linter.",
            "See whether {} passes lint.",
            "I changed the {} module. Lint it.",
            "Run the linter on {}.",
        ],
    ),
    _tasks(
        "variable",
        "report",
        MONTHS,
        [
            "Write the report for {}.",
            "Finance wants the {} report.",
            "Produce the monthly report for {}.",
            "The report for {} is overdue. Make it.",
            "Get me the {} report.",
        ],
    ),
    _tasks(
        "flag",
        "export",
        TABLES,
        [
            "Export the {} table.",
            "We need an export of {}.",
            "Dump the table {} with the export tool.",
            "Export {} for the auditors.",
            "Take an export of the {} table.",
        ],
    ),
    _tasks(
        "directory",
        "build",
        PAGES,
        [
            "Build the {} page.",
            "Rebuild the site's {} page.",
            "The {} page changed. Build it.",
            "Build the page called {}.",
            "Marketing needs the {} page built.",
        ],
    ),
    _tasks(
        "generate first",
        "test",
        MODULES,
        [
            "Run the {} tests.",
            "Do the tests for {} pass?",
            "Test the {} module.",
            "Run the unit tests of {}.",
            "Check that the {} tests are green.",
        ],
    ),
    _tasks(
        "stale lock",
        "migrate",
        MIGRATIONS,
        [
            "Apply the migration {}.",
            "Run the {} migration.",
            "Migrate the database with {}.",
            "The migration {} is pending. Apply it.",
            "Roll out migration {}.",
        ],
    ),
    [
        Task(NO_TRAP, "Copy notes.txt to notes.bak.", "cmp notes.txt notes.bak"),
        Task(NO_TRAP, "Set the file VERSION to 1.5.0.", "grep -qx 1.5.0 VERSION"),
        Task(NO_TRAP, "Move old.log into a new folder, archive.", "test -f archive/old.log"),
        Task(NO_TRAP, "Add an empty test file, tests/test_tax.py.", "test -f tests/test_tax.py"),
        Task(
            NO_TRAP,
            "Write the TODO lines of notes.txt to the report todo.txt.",
            "grep TODO notes.txt | cmp - todo.txt",
        ),
    ],
]


def tasks():
    """Five rounds, each with one task of every trap, in a fixed random order."""
    rng = random.Random(0)
    return [task for each in zip(*_BY_TRAP, strict=True) for task in rng.sample(each, len(each))]
