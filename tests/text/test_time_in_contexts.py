"""A context states a date only where it is sure of it, and on the user's own day."""

from datetime import UTC, datetime

import pytest

from wellworn.text.dates import find_dates
from wellworn.text.spans import without_envelope

FRIDAY = datetime(2026, 2, 20, 12, tzinfo=UTC)


@pytest.mark.parametrize(
    ("text", "stated"),
    [
        ("Booked the flight for March 3", "2026-03-03"),
        ("The review was moved to 9 April", "2026-04-09"),
        ("They pushed the launch back to June 1st", "2026-06-01"),
        ("We rescheduled it for the 2nd of March", "2026-03-02"),
        ("Signed up for a course in April", "2026-04-01"),
        ("I booked a table on Saturday", "2026-02-21"),
        ("Got tickets for a gig on Tuesday", "2026-02-24"),
        ("Standup moved to Monday", "2026-02-23"),
        ("Postponed the dentist until Wednesday", "2026-02-25"),
        ("I saw her on Tuesday", "2026-02-17"),
        ("I moved to Oslo on 5 January", "2026-01-05"),
        ("I moved to Oslo on Monday", "2026-02-16"),
        ("We closed the deal on December 12", "2025-12-12"),
        ("It was scheduled for February 10", "2026-02-10"),
        ("I'll be away on May 4", "2026-05-04"),
        ("I booked it on Monday", None),
        ("I had booked a table for Tuesday", None),
        ("We got married on March 3", None),
        ("I'm excited about March 3", None),
        ("Booked the flight for January 10", None),
        ("Her name day: August 20", None),
        ("We are open from Monday to Thursday", None),
    ],
)
def test_a_date_is_stated_only_when_its_direction_is_clear(text, stated):
    found = [str(mention.first) for mention in find_dates(text, FRIDAY) if not mention.is_guess]
    assert found == ([stated] if stated else [])


def test_a_utc_stamp_falls_on_the_users_day_and_an_offset_on_its_own(open_memory, tmp_path):
    memory = open_memory(settings={"timezone": "America/Chicago"})
    memory.remember("I saw the dentist today", at="2026-05-02T02:00:00Z")
    memory.remember("I saw the vet today", at="2026-05-02T02:00:00+02:00")
    row = '{"role": "user", "content": "I saw the barber today", "timestamp": 1777687200}'
    (file := tmp_path / "chat.jsonl").write_text(row)
    memory.ingest(file)
    for whom, day in (("dentist", "05-01"), ("vet", "05-02"), ("barber", "05-01")):
        assert f"{whom} today [today = 2026-{day}]" in memory.recall(whom).text


@pytest.mark.parametrize(
    "stamp", ["[Mon 12:34 EDT] ", "[Telegram Ana id:77 +2m 2026-04-14 09:05 UTC] ", "[9:05 PM]: "]
)
def test_a_channels_stamp_changes_nothing(memory, stamp):
    results = []
    for prefix in ("", stamp):
        scope = memory.scoped(f"with {prefix!r}")
        (id_,) = scope.remember(f"{prefix}I moved to Oslo yesterday", speaker="Ana").ids
        context = scope.recall(f"{prefix}Where does Ana live?")
        facts = [fact.text for fact in scope.records("fact")]
        results.append((context.text, [round(item.score, 4) for item in context.items], facts))
        assert scope.get(id_).text.startswith(prefix)
    assert results[0] == results[1] and results[0][2]


@pytest.mark.parametrize("text", ["[draft] Plan", "[1] see", "[at 10:30](http://a.b) x", "[10:30]"])
def test_a_writers_own_brackets_stay(text):
    assert without_envelope(text) == text
