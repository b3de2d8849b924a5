import pytest
from hypothesis import given
from hypothesis import strategies as st

from wellworn.text.details import same_details


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ("The dose is 5 mg", "The dose is 50 mg"),
        ("The dose is 5 mg", "The dose is 5 g"),
        ("It is 5 degrees", "It is -5 degrees"),
        ("It costs $5", "It costs €5"),
        ("I have two cats", "I have three cats"),
        ("You can merge", "You cannot merge"),
        ("I eat fish", "I don’t eat fish"),
        ("Ana can merge, Bo can't", "Ana can't merge, Bo can"),
        ("I like olives", "I dislike olives"),
        ("Caching is on", "Caching is off"),
        ("We deploy on Tuesdays", "We deploy on Thursdays"),
        ("I left yesterday", "I left today"),
        ("Ana is on call", "Bo is on call"),
        ("Will is on call", "He is on call"),
        ("Ana owes Bo", "Bo owes Ana"),
        ("edit setup.py", "edit main.py"),
        ("I write C", "I write C++"),
        ("Ich mag Oliven", "Ich mag keine Oliven"),
        ("我住在上海", "我住在北京"),
    ],
)
def test_texts_that_differ_in_a_detail_are_told_apart(a, b):
    assert not same_details(a, b)


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ("We deploy on Tuesdays", "On Tuesday we deploy."),
        ("The dose is 5 mg", "the dose is 5mg!"),
        ("I have two cats", "I've got 2 cats"),
        ("I can't eat sesame", "I cannot eat sesame"),
        ("Ana lives in Oslo", "ana is living in Oslo"),
        ("我住在上海。", "我住在上海"),
    ],
)
def test_rewording_changes_no_detail(a, b):
    assert same_details(a, b)


@given(st.text(), st.text())
def test_the_answer_does_not_depend_on_order(a, b):
    assert same_details(a, b) == same_details(b, a)


@given(st.lists(st.integers(), min_size=2, max_size=2, unique=True))
def test_different_numbers_always_differ(numbers):
    assert not same_details(*(f"The limit is {number} a day" for number in numbers))


@pytest.mark.parametrize("other", ["I am smoking", "I am not smoking"])
def test_an_ending_is_neither_the_thing_nor_its_denial(other):
    assert not same_details("I quit smoking", other)
