"""Verdicts in the user's next words."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from wellworn.learn import verdicts


@pytest.mark.parametrize(
    ("reply", "verdict"),
    [
        *((reply, True) for reply in ("lgtm", "that works, thanks", "Perfect! Now add docs")),
        ("ok, looks good to me, can you commit it?", True),
        ("No, use the other client", False),
        ("I told you to leave the schema alone", False),
        ("hmm, that's not what I asked for", False),
        ("Thanks, but it still crashes on start", False),
        ("the export isn't working, can you take a look?", False),
        ("You forgot the migration", False),
        ("why did you delete the fixture?", False),
        ("Wrong password errors should return 401", None),
        ("No results should show an empty list", None),
        ("no problem, next the changelog", None),
        ("If it still fails, add a retry", None),
        ("Is the build still failing?", None),
        ("Add a test that fails without the header", None),
        ("Failed logins must be logged", None),
        ('Change the message to "that is wrong"', None),
        ("Good defaults matter here", None),
        ("that works?", None),
        ("No, that is fine", None),
        ("Looks good, but rename the flag", None),
    ],
)
def test_a_verdict_is_a_statement_about_the_work(reply, verdict):
    assert verdicts.reply_verdict(reply, changed=True) is verdict


def test_a_fault_is_a_new_task_if_the_agent_changed_nothing():
    assert verdicts.reply_verdict("the export is broken", changed=False) is None


@pytest.mark.parametrize(
    "reply",
    [
        "why did you touch the lockfile?",
        "you shouldn't have bumped the major version",
        "Nope. Still 500s on login.",
        "I meant the staging config, not prod",
        "TypeError: Cannot read properties of undefined (reading 'map')",
        "the dropdown doesn't open anymore",
        "hold on, we never agreed to drop that column",
        "you're editing the generated file again",
        "it compiles but the output is empty",
        "this is over-engineered, keep it simple",
        "didn't I say to use pnpm?",
        "where did my comments go?",
        "I ran it and got a KeyError",
        "doesn't seem to have made any difference",
        "Close, but the dates are off by one",
        "you just made that flag up",
        "I don't see the new column anywhere",
        "undo the rename",
        "You only updated one of the three callers",
        "I asked for a summary, not a rewrite",
        "hmm that made it slower",
        "did you even run it?",
        "you didn't update the changelog",
        "its still showing the old title",
        "lint fails on the new file",
    ],
)
def test_a_complaint_need_not_say_no(reply):
    assert verdicts.reply_verdict(reply, changed=True) is False


@pytest.mark.parametrize(
    "reply",
    [
        "ship it",
        "looks good, commit",
        "nice now add the tests",
        "works like a charm",
        "Tested locally and it works. Push it.",
        "great work on this",
        "much cleaner, thank you",
        "👍",
        "perfect. next up is the search page",
        "all good here",
        "confirmed, the fix works",
        "cool, push it",
        "the new layout looks really nice",
        "yes that's it",
        "Beautiful. Now the footer is broken on the old pricing page, a separate bug",
    ],
)
def test_approval_may_lead_into_the_next_request(reply):
    assert verdicts.reply_verdict(reply, changed=True) is True


@pytest.mark.parametrize(
    "reply",
    [
        "great, but use a set instead",
        "Stop the server before running migrations",
        "Why do you think the cache is slow?",
        "Do we still need the polyfill?",
        "good question, let me think",
        "Failing requests need a trace id",
        "no rush, finish the tests first",
        "write a test that fails on empty input",
        "explain how the parser works",
        "Broken links get a red underline",
        "commit and push",
        "Perfect squares are the input here",
        "my mistake, I was on the wrong branch",
        "Make the button red",
        "Is it working now?",
        "I don't want to deploy yet",
        "the old parser works by splitting on commas",
        "We have error handling in the middleware",
        "Thanks to the cache this is cheap, so call it twice",
    ],
)
def test_the_words_of_a_verdict_alone_are_none(reply):
    assert verdicts.reply_verdict(reply, changed=True) is None


def test_a_pasted_error_is_a_correction_only_after_a_change():
    paste = "$ python app.py\n\nTraceback (most recent call last):\n  File 'app.py', line 3"
    assert verdicts.reply_verdict(paste, changed=True) is False
    assert verdicts.reply_verdict(paste, changed=False) is None
    assert verdicts.reply_verdict(f"Unrelated, from production:\n{paste}", changed=True) is None


@given(st.text() | st.lists(st.sampled_from(["yes", "no", "it", "works", ",", "!"])).map(" ".join))
def test_a_correction_never_carries_a_task_on(reply):
    assert not (verdicts.reply_verdict(reply, changed=True) is False and verdicts.carries_on(reply))
