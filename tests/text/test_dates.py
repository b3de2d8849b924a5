from datetime import UTC, date, datetime, timedelta, timezone

import pytest
from hypothesis import given
from hypothesis import strategies as st

from wellworn.text.dates import find_dates

WEDNESDAY = datetime(2023, 5, 10, 14, 0, tzinfo=UTC)


def spans(text, anchor=WEDNESDAY):
    return [(str(m.first), str(m.last)) for m in find_dates(text, anchor)]


@pytest.mark.parametrize(
    ("text", "day"),
    [
        ("I ran yesterday", "2023-05-09"),
        ("the day before yesterday", "2023-05-08"),
        ("Last\nnight was fun", "2023-05-09"),
        ("see you tomorrow!", "2023-05-11"),
        ("last Friday", "2023-05-05"),
        ("last Wednesday", "2023-05-03"),
        ("last Tues", "2023-05-09"),
        ("next Monday", "2023-05-15"),
        ("we met on Sunday", "2023-05-07"),
        ("I'll call on Monday", "2023-05-15"),
        ("two weeks ago", "2023-04-26"),
        ("twenty-one days ago", "2023-04-19"),
        ("I will leave in 3 days", "2023-05-13"),
        ("a week from now", "2023-05-17"),
        ("due 2024-02-29T10:00", "2024-02-29"),
        ("on 7 May, 2021", "2021-05-07"),
        ("Sept. 3rd 2020", "2020-09-03"),
        ("the 1st of June", "2023-06-01"),
        ("we married on June 1", "2022-06-01"),
        ("25/12/2022", "2022-12-25"),
        ("12/25/2022", "2022-12-25"),
        ("3.4.2022", "2022-04-03"),
        ("2022年4月3日", "2022-04-03"),
        ("我昨天跑步了", "2023-05-09"),
    ],
)
def test_a_day_is_resolved(text, day):
    assert spans(text) == [(day, day)]


@pytest.mark.parametrize(
    ("text", "first", "last"),
    [
        ("last week", "2023-05-01", "2023-05-07"),
        ("last weekend", "2023-05-06", "2023-05-07"),
        ("next month", "2023-06-01", "2023-06-30"),
        ("last summer", "2022-06-01", "2022-08-31"),
        ("last winter", "2022-12-01", "2023-02-28"),
        ("last May", "2022-05-01", "2022-05-31"),
        ("last quarter", "2023-01-01", "2023-03-31"),
        ("three years ago", "2020-01-01", "2020-12-31"),
        ("a few days ago", "2023-05-05", "2023-05-08"),
        ("over the past two weeks", "2023-04-26", "2023-05-10"),
        ("what did I do in July?", "2022-07-01", "2022-07-31"),
        ("I'm moving in July", "2023-07-01", "2023-07-31"),
        ("in March last year", "2022-03-01", "2022-03-31"),
        ("in February 2024", "2024-02-01", "2024-02-29"),
        ("the summer of 2019", "2019-06-01", "2019-08-31"),
        ("Q4 2021", "2021-10-01", "2021-12-31"),
        ("back in 1999.", "1999-01-01", "1999-12-31"),
    ],
)
def test_a_period_is_resolved(text, first, last):
    assert spans(text) == [(first, last)]


@pytest.mark.parametrize(
    "text",
    [
        "this may help",
        "step 3 may fail",
        "we deploy on Tuesdays",
        "we deploy on Friday",
        "I read it in two days",
        "the next day she left",
        "my last year at school",
        "03/04/2024",
        "2023-02-30",
        "it ran in 2000 ms",
        "order 2023-441",
        "",
    ],
)
def test_what_names_no_certain_date_is_left_alone(text):
    assert spans(text) == []


def test_a_mention_points_at_its_words_and_says_if_it_needed_the_anchor():
    text = "İpek left Yesterday, not on 2 May 2020."
    found = [(text[m.start : m.stop], m.relative) for m in find_dates(text, WEDNESDAY)]
    assert found == [("Yesterday", True), ("2 May 2020", False)]


def test_today_is_the_speakers_own_day():
    late_in_lima = datetime(2023, 5, 10, 23, tzinfo=timezone(timedelta(hours=-5)))
    assert spans("today", late_in_lima) == [("2023-05-10", "2023-05-10")]


@given(st.dates(date(1900, 1, 1), date(2099, 12, 31)), st.data())
def test_a_written_date_reads_back(day, data):
    layout = data.draw(st.sampled_from(["%Y-%m-%d", "%d %B %Y", "%b %d, %Y", "%d.%m.%Y"]))
    assert spans(f"It was {day:{layout}}, I think") == [(str(day), str(day))]


WORDS = """last this next the past in on of a few 3 29 999 twenty ago back from now will was
    day weeks weekend decades years may feb friday winter 2023 q1 昨天 , . - /"""


@given(st.lists(st.sampled_from(WORDS.split()) | st.text(max_size=3)), st.datetimes())
def test_mentions_are_ordered_and_within_the_text(words, anchor):
    text, reached = " ".join(words), 0
    for mention in find_dates(text, anchor):
        assert reached <= mention.start < mention.stop <= len(text)
        assert mention.first <= mention.last
        reached = mention.stop
