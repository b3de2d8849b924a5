import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wellworn.facts.grounding import shown_by, supports, supports_ending


def kept(claim, message, quote="", entity="user", speaker=None, **beside):
    return supports(claim, entity, quote, message, speaker, **beside)


# A message, a claim that it makes, and one much like it that it does not.
PAIRS = {
    "an allergy": (
        "shellfish sends me to A&E",
        "The user is allergic to shellfish",
        "The user loves shellfish",
    ),
    "a denied allergy": (
        "shellfish sends me to A&E",
        "The user has a shellfish allergy",
        "The user is not allergic to shellfish",
    ),
    "a dislike": (
        "I hate my job at Acme",
        "The user works at Acme",
        "The user loves working at Acme",
    ),
    "a name that is nearly right": (
        "I married Marta",
        "The user married Marta",
        "The user married Martin",
    ),
    "a run-on question": (
        "im vegan what can i order?",
        "The user is vegan",
        "The user has ordered",
    ),
    "a name": (
        "handed in my notice, starting at Helio on Monday",
        "The user works at Helio",
        "The user works at Helix",
    ),
    "the number of another thing": (
        "the API is on 8081 and the worker is on 8082",
        "The API listens on port 8081",
        "The API listens on port 8082",
    ),
    "an old value": (
        "bumped the timeout from thirty seconds to two minutes",
        "The timeout is 120 seconds",
        "The timeout is 30 seconds",
    ),
    "a unit": ("uploads stop at 25MB", "Uploads stop at 25 MB", "Uploads stop at 25 GB"),
    "a list": (
        "I don't eat beef, pork or lamb",
        "The user does not eat lamb",
        "The user eats lamb",
    ),
    "a double denial": (
        "I haven't quit smoking",
        "The user smokes",
        "The user has quit smoking",
    ),
    "the past": ("I lived in Oslo", "The user once lived in Oslo", "The user lives in Oslo"),
    "a wish": (
        "I'd love to live in Japan",
        "The user wants to live in Japan",
        "The user lives in Japan",
    ),
    "a question": (
        "Should I sell my Vespa?",
        "The user owns a Vespa",
        "The user sold a Vespa",
    ),
    "a condition": (
        "I'm a tenant. If we move, we'll get a dog",
        "The user is a tenant",
        "The user has a dog",
    ),
    "a relative": (
        "My mum is a pilot and I'm a baker",
        "The user's mother is a pilot",
        "The user is a pilot",
    ),
    "German": ("Ich rauche nicht", "Der Nutzer raucht nicht", "Der Nutzer raucht"),
    "Spanish": (
        "Vivo en Lugo. Me gustaría vivir en Chile",
        "El usuario vive en Lugo",
        "El usuario vive en Chile",
    ),
    "Chinese": ("我对花生过敏", "用户对花生过敏", "用户对花生不过敏"),
}


@pytest.mark.parametrize(("message", "true", "false"), PAIRS.values(), ids=PAIRS)
def test_a_rewording_is_kept_and_a_distortion_dropped(message, true, false):
    assert kept(true, message)
    assert not kept(false, message)


@pytest.mark.parametrize(
    ("quote", "expected"),
    [
        ("i also have peanut alergy", True),
        ("Ana: I also have a peanut allergy.", True),
        ("The weather is foul", False),
        ("peanuts gave me a terrible rash at school", False),
    ],
    ids=["inexact", "with the speaker", "beside the point", "invented"],
)
def test_the_quote_must_be_in_the_message_and_bear_on_the_claim(quote, expected):
    said = "The weather is foul. I also have a peanut allergy."
    assert kept("Ana is allergic to peanuts", said, quote, "Ana", "Ana") is expected


@pytest.mark.parametrize(
    "message",
    [
        "It's not as if I live in Rome",
        "Suppose I live in Rome",
        'Translate "I live in Rome" into French',
        "I live in Rome. Just kidding",
    ],
)
def test_a_quote_cannot_cut_off_what_takes_it_back(message):
    assert kept("The user lives in Rome", "I live in Rome", "I live in Rome")
    assert not kept("The user lives in Rome", message, "I live in Rome")


def test_what_one_speaker_says_is_not_pinned_on_the_other():
    said = "Thanks, Bo! We took up climbing."
    assert kept("Ana took up climbing", said, entity="Ana", speaker="Ana")
    assert not kept("Bo took up climbing", said, entity="Bo", speaker="Ana")


@pytest.mark.parametrize(
    ("reply", "is_yes"), [("Yep", True), ("I do!", True), ("No, never", False)]
)
def test_a_short_answer_takes_its_meaning_from_the_question(reply, is_yes):
    asked = {"context": ["Do you eat pork?"], "quote": reply}
    assert kept("The user eats pork", reply, **asked) is is_yes
    assert kept("The user does not eat pork", reply, **asked) is not is_yes


def test_a_known_fact_lends_a_name_but_never_against_the_message():
    known = ["The user's sister is Noemi", "The user lives in Bristol"]
    assert kept("Noemi is a baker", "My sister is a baker", entity="Noemi", known=known)
    assert not kept("Noemi is a baker", "My sister is a baker", entity="Noemi")
    assert not kept("The user lives in Bristol", "I live in Lisbon", known=known)


@pytest.mark.parametrize(
    ("fact", "ending", "others"),
    [
        (
            "The user's partner is Kim",
            "we split up",
            ["Kim made dinner", "Kim quit her job", "my parents split up", "we might split up"],
        ),
        (
            "The user works at Brightside",
            "handed in my notice, starting at Helio on Monday",
            ["I haven't left Brightside", "My friend quit Brightside", "Should I quit?"],
        ),
        (
            "The dev server runs on port 5173",
            "the dev server is on 5174 now",
            ["the database is on 5174 now", "the dev server is on 5173 now"],
        ),
        (
            "The user is allergic to nuts",
            "Turns out I'm not allergic to nuts",
            ["No nuts for me", "I bought nuts for the party"],
        ),
        ("Der Nutzer wohnt in Kiel", "Ich wohne nicht mehr in Kiel", ["In Kiel regnet es"]),
    ],
)
def test_only_a_message_that_says_so_ends_a_fact(fact, ending, others):
    ended = [m for m in (ending, *others) if supports_ending(fact, m, m, None)]
    assert ended == [ending]
    assert not supports_ending(fact, ending, "Lovely weather", None)


def test_a_claim_about_an_episode_keeps_to_what_was_seen():
    seen = ["open fridge 1 -> The fridge 1 holds a mug 2. The drawer 3 does not open."]
    assert shown_by("Fridge 1 holds mug 2", "fridge 1", seen)
    assert not shown_by("Fridge 1 holds mug 4", "fridge 1", seen)
    assert not shown_by("Fridge 1 holds a fresh lemon", "fridge 1", seen)
    assert not shown_by("Drawer 3 opens", "drawer 3", seen)


PIECES = """
    The user user's I my and not if from to over for Kim 5 v2.1 9:30 1,000k half-past ² ٣ forty five
    pm quit allergy free ? . , ( - ' " ` \\ 我 不 _ yes is
""".split()  # noqa: SIM905
texts = st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=9).map(" ".join)


@settings(max_examples=150)
@given(claim=texts, quote=texts, message=texts, speaker=st.none() | texts)
def test_whatever_a_model_writes_an_invented_number_is_dropped(claim, quote, message, speaker):
    beside = {"context": [quote + "?"]}
    for cited in (quote, ""):
        assert not supports(f"{claim} has 7341 bikes", claim, cited, message, speaker, **beside)
        assert supports(claim, quote, cited, claim + message, speaker, **beside) in (True, False)
        assert supports_ending(claim, cited, message, speaker, **beside) in (True, False)
    assert shown_by(claim, claim, [claim + message]) in (True, False)
