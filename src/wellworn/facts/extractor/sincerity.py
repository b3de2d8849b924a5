"""The parts of a message that its speaker asserts: no questions, quotations or make-believe."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache

from wellworn.text.spans import sentences

#: Only this much of a message is read. What runs longer is a document, not talk about oneself.
MAX_CHARACTERS = 20_000
_MAX_SENTENCE = 600

#: Stands in for quoted words, and is never part of a value.
_GAP = "¤"
_CODE = re.compile(r"```.*?(?:```|\Z)|^[ \t]{0,3}>[^\n]*", re.DOTALL | re.MULTILINE)
_QUOTATION = re.compile(
    r"""["“„«][^"“”«»]*(?:["“”»]|\Z) | `[^`\n]*`
    | (?<!\w)'(?=\w)(?:[^'\n]|(?<=\w)'(?=\w)){1,400}'(?!\w)""",
    re.VERBOSE,
)
_FIRST_PERSON = re.compile(r"\b(?:I|[Mm]y|[Ww]e)\b")

_JOKE = re.compile(
    r"\b(?:just (?:kidding|joking)|only joking|jk\b|yeah,? right\b|not really\.|said no one"
    r"|oh,? (?:sure|great|yeah), i just)|\s/s\b"
)
# After these, the rest of the message is fiction, or someone else's text.
_FRAME = re.compile(
    r"""^(?:(?:please|now|ok|okay|so|let's|lets|can\ you|could\ you),?\ )*
        (?:imagine|suppose|assume|say|translate|rewrite|rephrase|paraphrase|proofread|summari[sz]e
          |you\ are\ (?:a|an|now)|you're\ (?:a|an|now)
          |(?:write|continue|draft|compose)\ (?:[\w-]+\ ){0,4}
            (?:story|poem|song|script|scene|dialogue|essay|novel|chapter|monologue|joke))\b
    | \b(?:pretend|role[- ]?play|act\ as|hypothetical(?:ly)?|fictional|in\ character
          |my\ (?:\S+\ )?character|the\ following|forwarded\ message)\b""",
    re.VERBOSE,
)
_ABOUT_ONESELF = re.compile(r"about (?:me|myself|us)|remember|update|news|my (?:details|profile)")
# After these, the rest of the sentence is supposed, reported or long past.
_UNASSERTED = re.compile(
    r"""\b(?:if|unless|whether|when(?:ever)?|once|until|wish(?:es|ed)?|hop(?:e[sd]?|ing|efully)
        |wonder(?:ing)?|doubt
        |imagine|suppos(?:e|ing|edly)|assum(?:e|ing)|maybe|perhaps|possibly|probably|apparently
        |allegedly|ideally|someday|one\ day|dream(?:t|ed|s)?|thinks?|(?<!second\ )thought
        |guess(?!\ what)
        |believes?|said|says|say|tells|told|wrote|writes|claim(?:s|ed)|heard|rumou?r|lied?
        |according\ to|not\ true|not\ sure|not\ like|not\ that|as\ though|in\ case|what\ about
        |for\ example|e\.g|example(?![.@]\w)|^(?:should|were|had)\ (?:i|we)
        |as\ a\ (?:kid|child|teen(?:ager)?)|growing\ up|back\ then
        |in\ (?:the|this|my|our)\ (?:game|story|novel|book|film|movie|play|campaign|scenario))\b""",
    re.VERBOSE,
)
# These take back the whole sentence before them.
_ATTRIBUTED = re.compile(
    r", (?:(?:\w+ ){0,2}(?:said|says|wrote|replied|claims|whispered)\b"
    r"|(?:i (?:think|guess|believe|wish|hope)|maybe|probably|apparently|allegedly)\W*$)"
)
_QUESTION = re.compile(
    r"""(?:^|[,;:–—-]\ ?|\b(?:so|and|but)\ )
    (?:what|which|where|who|why|how|when|any|(?:can|could|would|will|should|do|does|did|is|are|am
       |have|has)(?:n't)?\ (?:you|i|we|it|that|there|this|they|he|she|my))\b""",
    re.VERBOSE,
)


# "I have asthma, is cold air a problem?"
_STATEMENT_THEN_QUESTION = re.compile(
    r"(?:i|i'm|im|i've|my|we|our) [^,?]+(?=, (?!(?:or|right|correct|\w+n't) )[^,?]+ [^,?]+[,?])"
)
# Signs that praise in a message is not meant.
_IRONY = re.compile(
    r"""[🙄😒🙃😑😤🤦😩😫]|\b(?:ugh+|argh+|sigh|fml|smh|thanks\ a\ lot|just\ what\ i\ needed
        |lucky\ me|can't\ wait\W*not|said\ no|just\ (?:love|adore))\b|[.…]\ ?not\W*$
    |(?:^|[.!]\ )(?:(?:oh|ah|well|just|how)\ )+
        (?:great|good|joy|wonderful|brilliant|fantastic|lovely|perfect|marvell?ous|yes|fun|nice)[,.]
    |^(?:great|wonderful|brilliant|fantastic|lovely|perfect|yay|cool|awesome|nice|super)[,.]
        [^.!]*\b(?:another|again|more|cancell?ed|delayed|broken?|late|down)\b""",
    re.VERBOSE | re.IGNORECASE,
)


# Beside "love" in a short message, one of these is enough.
_COMPLAINT = re.compile(
    r"""\b(?:delay\w*|late|cancell?ed|broken?|crash\w*|stuck|another|again|midnight|[1-5]\ ?am
    |don't|doesn't|won't|never|nothing|nobody|living\ the\ dream|so\ (?:fun|much\ fun)|truly)\b
    |(?:^|[.!]\ )(?:oh|ah|gosh|god|yeah|sure|wow),?\ (?:how\ )?i\b""",
    re.VERBOSE | re.IGNORECASE,
)
_LONGEST_QUIP = 120


def is_ironic(text: str) -> bool:
    """Whether to distrust a liking in it. A taste is cheap to lose, so this errs that way."""
    is_quip = len(text) <= _LONGEST_QUIP and re.search(r"\b(?:love|adore)\b", text) is not None
    return bool((is_quip and _COMPLAINT.search(text)) or _IRONY.search(text[:MAX_CHARACTERS]))


def asserted_sentences(text: str) -> tuple[str, ...]:
    """Each sentence, cut where it stops being the speaker's own assertion."""
    return _read(text[:MAX_CHARACTERS])[1]


def own_sentences(text: str) -> tuple[str, ...]:
    """The sentences in the speaker's own voice: no joke, quotation, code or pasted text."""
    return _read(text[:MAX_CHARACTERS])[0]


@lru_cache(maxsize=512)  # A write reads each message of a batch for facts, statements and signs.
def _read(text: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
    own = tuple(_own_sentences(text))
    return own, tuple(_asserted_parts(own))


def _asserted_parts(own: Iterable[str]) -> Iterator[str]:
    for sentence in own:
        lowered = sentence.lower()
        if length := _asserted_length(lowered):
            yield sentence[:length] + (_GAP if _qualifies(lowered, length) else "")


def _own_sentences(text: str) -> Iterator[str]:
    text = text.replace("’", "'").replace("‘", "'")
    if _JOKE.search(text.lower()):
        return
    text = _QUOTATION.sub(_hide_speech, _CODE.sub(_GAP, text))
    for sentence in sentences(text):
        sentence = " ".join(sentence.split()).lstrip("-*• ")
        lowered = sentence.lower()
        if _FRAME.search(lowered):
            return
        if len(sentence) <= _MAX_SENTENCE:
            yield sentence
        if sentence.endswith(":") and not _ABOUT_ONESELF.search(lowered):
            return  # What follows was pasted.


def _hide_speech(quotation: re.Match[str]) -> str:
    """Keep a quoted title, which can be a value. Hide anything that could be a statement."""
    quoted = quotation.group()
    is_title = quoted.count(" ") < 5 and not _FIRST_PERSON.search(quoted) and "," not in quoted[:-2]
    return quoted if is_title else _GAP + ("." if quoted[-2:-1] in ".!?" else "")


def _asserted_length(sentence: str) -> int:
    if _ATTRIBUTED.search(sentence):
        return 0
    length = len(sentence)
    if "?" in sentence:
        # "I'm vegan, so what can I order?" asserts its first half.
        question = _QUESTION.search(sentence)
        statement = _STATEMENT_THEN_QUESTION.match(sentence)
        length = 0
        if question:
            length = question.start()
        elif statement:
            length = statement.end()
    doubt = _UNASSERTED.search(sentence, 0, length)
    return doubt.start() if doubt else length


def _qualifies(sentence: str, length: int) -> bool:
    """Whether what was cut off conditions the clause before it: "I drink tea if I must"."""
    return _UNASSERTED.match(sentence, length) is not None
