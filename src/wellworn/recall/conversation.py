"""Turns the recent messages of a chat into one query, so that a follow-up finds its subject."""

import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime

from wellworn.base.checks import checked_list, checked_text
from wellworn.errors import InvalidInput
from wellworn.formats.chat import as_message, usual_role
from wellworn.recall.matching import searched_part
from wellworn.records import Message
from wellworn.text.dates import find_dates
from wellworn.text.english import word_set
from wellworn.text.entities import find_names
from wellworn.text.filler import is_filler
from wellworn.text.markers import strip_contexts
from wellworn.text.secrets import mask
from wellworn.text.terms import terms, words

_MAX_MESSAGES = 8
_SHORT_CHARS = 40
_MAX_NAMES, _MAX_TOPIC_WORDS = 3, 8
_PERSONS = word_set("he him his she her hers they them their theirs he's she's they're")
# In other languages only the commonest pronouns are known, and only in a short message.
_FOREIGN_PRONOUN = re.compile(
    r"\b(?:ihm|ihn|seine[mnrs]?|su|sus|ella|lui|elle|он|она|они|его|её|ее|их|него|неё)\b|[他她它]",
    re.I,
)
# These belong to something, so "what's the address?" leaves its subject out.
_ATTRIBUTES = word_set("address phone number email name price cost date deadline status link url")
_THINGS = word_set("it its it's that that's this those these there one ones same")
_CARRIES_ON = re.compile(r"\W*(?:(?:ok|okay|so|thanks)\W+)?(?:and|but|(?:what|how) about)\b", re.I)
# A day, or the "there" and "it" that stand for nothing.
_NO_REFERENCE = re.compile(
    r"\bthis (?:morning|afternoon|evening|week|weekend|month|year)\b|\b(?:is|are) there\b"
    r"|\bthere (?:is|are)\b|\b(?:time|day|date) is it\b|\bis it (?:\w+ )?(?:to|that)\b",
    re.I,
)
_EMPTY_WORDS = word_set("""
    please tell know need want like think thinking remind remember give show much many more really
    ok okay thanks hi hey sure yes one ones same
""")
_ASKS_FOR_PROFILE = re.compile(
    r"(?:who am i|(?:what|tell|do)\b.{0,30}\b(?:know|remember|me) about (?:me|myself))\W*", re.I
)
_ROLE = re.compile(r"\b(?:my|our|your) (\w+)", re.I)
_WORD = re.compile(r"\w+(?:[-_./'’]\w+)*")


def read_query(query: object, now: datetime) -> tuple[str, frozenset[str]]:
    """The text to search for, and the texts of the messages that it was drawn from."""
    if isinstance(query, str):
        return _naming_the_user(_searchable(query)), frozenset()
    messages = _messages(query)[-_MAX_MESSAGES:]
    said = [(_is_users(message), _searchable(message.text)) for message in messages]
    if not said:
        return "", frozenset()
    # The user's last message, or if there is none, the last of all.
    last = max(range(len(said)), key=lambda place: (said[place][0], place))
    text = said[last][1]
    if _is_follow_up(text, now) and not is_filler(text):
        text = " ".join([text, *_subject(said[:last], text, now)])
    recent = frozenset(message.text for message in messages if len(messages) > 1)
    return _naming_the_user(text), recent


def _naming_the_user(text: str) -> str:
    """A question such as "who am I?" has no word to search for. Facts speak of "the user"."""
    return "Who is the user? My life, my work" if _ASKS_FOR_PROFILE.fullmatch(text) else text


def _searchable(text: str) -> str:
    return searched_part(mask(strip_contexts(checked_text(text, "query"))))


def _messages(query: object) -> list[Message]:
    """What was said, without instructions and tool traffic."""
    if isinstance(query, Message | Mapping) or hasattr(query, "model_dump"):
        query = [query]
    if isinstance(query, bytes) or not isinstance(query, Iterable):
        raise InvalidInput(
            f"query must be a string or a list of chat messages, not {type(query).__name__}."
        )
    messages = []
    for place, turn in enumerate(checked_list(query, "query", "Pass only the last few messages.")):
        try:
            message = as_message(turn)
        except InvalidInput as error:
            raise InvalidInput(f"Message {place} of the query: {error}") from error
        if message and _role(message) not in ("system", "tool"):
            messages.append(message)
    return messages


def _role(message: Message) -> str:
    return usual_role(checked_text(message.role or "user", "role"))


def _is_users(message: Message) -> bool:
    return _role(message) != "assistant"


def _is_follow_up(text: str, now: datetime) -> bool:
    """Whether it points at something that it does not name itself."""
    topic = _topic_words(text, now)
    if _CARRIES_ON.match(text) and len(topic) <= 2 and not re.search(r"\b(?:I|my)\b.*\?", text):
        return True
    if _FOREIGN_PRONOUN.search(text) and len(text) <= _SHORT_CHARS:
        return not find_names(text.lstrip("¿¡"))
    said = words(_NO_REFERENCE.sub(" ", text))
    if topic and _ATTRIBUTES.issuperset(word.casefold() for word in topic):
        return {"i", "my", "we", "our", "you", "your", "today's"}.isdisjoint(said)
    if not topic and len(said) <= 3 and {"why", "when", "where", "who", "how"}.intersection(said):
        return {"i", "we", "you"}.isdisjoint(said)
    for place, word in enumerate(said):
        if word in _PERSONS or word in _THINGS:
            before = " ".join(said[:place])
            named = any(words(name)[0] in said[:place] for name in find_names(text))
            if named or len(_topic_words(before, now)) >= 2 or re.search(r"\b(?:my|our) ", before):
                return False
            # "That's wild" is a remark, and asks for nothing.
            return word in _PERSONS or (len(topic) <= 3 and (place > 0 or "?" in text))
    return False


def _subject(earlier: Sequence[tuple[bool, str]], follow_up: str, now: datetime) -> list[str]:
    """The latest names, and the words of the user's last message that stood by itself."""
    names: list[str] = []
    topic: list[str] = []
    roles: list[str] = []
    for is_users, text in reversed(earlier):
        if is_filler(text):
            continue
        names = list(dict.fromkeys(names + find_names(text)[:_MAX_NAMES]))[-_MAX_NAMES:]
        if is_users or not topic:
            topic, roles = _topic_words(text, now), _ROLE.findall(text)
        if is_users and not _is_follow_up(text, now):
            break
    if find_names(follow_up) and _CARRIES_ON.match(follow_up):  # "And Bo?" swaps the name.
        replaced = {
            word for _, text in earlier for name in find_names(text) for word in name.split()
        }
        return [word for word in topic if word not in replaced][:_MAX_TOPIC_WORDS]
    if names and _PERSONS.intersection(words(follow_up)):
        topic = roles[:2]  # Who is meant is enough. The rest belongs to the last question.
    named = " ".join(names).split()
    return list(dict.fromkeys([*named, *topic[:_MAX_TOPIC_WORDS]]))


def _topic_words(text: str, now: datetime) -> list[str]:
    """Its words, less dates and those that any sentence might have."""
    for date in reversed(find_dates(text, now)):
        text = f"{text[: date.start]} {text[date.stop :]}"
    own = (re.sub("['’]s$", "", word) for word in _WORD.findall(text))
    return [word for word in own if terms(word) and word.casefold() not in _EMPTY_WORDS]
