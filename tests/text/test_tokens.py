import pytest
from hypothesis import given
from hypothesis import strategies as st

from wellworn.text.terms import count_tokens

PROSE = (
    "I moved to Oslo last week, and I am still looking for a flat near the office. "
    "My sister says that the winters are long but the summers make up for them."
)


# Each count is the larger of the cl100k_base and o200k_base tokenizers'.
@pytest.mark.parametrize(
    ("text", "real"),
    [
        (PROSE, 35),
        ("def total(rows):\n    return sum(row['net_amount'] for row in rows if row.ok)", 20),
        ("3f786850-e387-550f-dab8-36ed7e6dc881 INV-20419", 24),
        ("2026-03-09T14:30:00Z 1,204,377.25 +4791234567", 26),
        ("我下周去上海出差，请帮我预订酒店。", 21),
        ("京都で会議があるので、新幹線を予約しました。", 26),
        ("다음 주에 부산으로 출장을 갑니다.", 15),
        ("На следующей неделе я еду в командировку.", 17),
        ("Die Lieferung verzögert sich voraussichtlich um zwei Wochen.", 17),
        ("🎉🧗🦊", 9),
    ],
)
def test_the_count_errs_high_within_reason(text, real):
    assert real <= count_tokens(text) <= 2 * real


def test_ordinary_english_wastes_little_budget():
    assert count_tokens(PROSE) <= 1.15 * 35


def test_nothing_costs_nothing():
    assert count_tokens("") == 0


@given(st.text(), st.text())
def test_joined_lines_cost_no_less_than_either_and_no_more_than_both(a, b):
    joined = count_tokens(f"{a}\n{b}")
    assert max(count_tokens(a), count_tokens(b)) <= joined
    assert joined <= count_tokens(a) + count_tokens("\n") + count_tokens(b)
