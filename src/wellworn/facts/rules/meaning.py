"""What a rule asks for and forbids, what it is about, and how two rules stand to each other.

It also picks out the sentences of a turn that its writer typed and means, as opposed to pasted or
made up, since only those can give a rule.
"""

import re
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from typing import Literal

from wellworn.text.terms import terms

# The sentences of a turn that its writer typed and means, as opposed to pasted or made up.

#: A longer turn is a document.
_MAX_CHARACTERS = 8_000
MAX_SENTENCE = 400

#: A quoted name or value, such as 'x_' or `uv run`.
LITERAL = re.compile(
    r"""`[^`\n]{1,80}` | ["“][^"“”\n]{1,80}["”] | (?<!\w)['‘][^'‘’\s][^'‘’\n]{0,60}['’](?!\w)""",
    re.VERBOSE,
)

_GAP = "¤"
_BLOCK = re.compile(
    r"""```.*?(?:```|\Z) | ~~~.*?(?:~~~|\Z) | \"\"\".*?(?:\"\"\"|\Z) | <!--.*?(?:-->|\Z)
    | <([A-Za-z][\w-]{0,40})[^<>\n]{0,200}>(?:.*?</\1>|(?=\n).*)
    | ^(?:[ ]{0,3}[>|+⏺⎿$]|[ ]{4}|\t|[ ]*(?://|/\*|\#[ ][a-z]))[^\n]*""",
    re.DOTALL | re.MULTILINE | re.VERBOSE,
)
_QUOTATION = re.compile(
    r"""`[^`\n]*` | ["“„«][^"“”«»]*(?:["“”»]|\Z)
    | (?<!\w)['‘](?=\S)(?:[^'’\n]|(?<=\w)['’](?=\w)){1,400}['’](?!\w)""",
    re.VERBOSE,
)
_LONGEST_NAME = 4
_END = re.compile(r"(?<=[.!?])(?<!\b[DM]r\.)(?<!\b[ei]\.[ge]\.)(?<!\bvs\.)(?<!\d\.)\s+|\n")
_BULLET = re.compile(r"^(?:[-*•]|\d{1,2}[.)])\s+")
_JOKE = re.compile(r"\b(?:just (?:kidding|joking)|only joking|jk\b|said no one)|\s/s\b", re.I)
# From here on, the turn is fiction, a document or a notice.
_FRAME = re.compile(
    r"""^(?:(?:please|now|ok|okay|so|let's|lets|can\ you|could\ you),?\ )*
        (?:imagine|suppose|translate|rewrite|rephrase|paraphrase|proofread|summari[sz]e
          |you(?:\ are|'re|\ will\ be)\ (?:a|an|now|going\ to)|your\ (?:task|job|role)\ is
          |i(?:\ will|'ll|'m\ going\ to|\ am\ going\ to)\ (?:give|send|provide|paste|feed)\ you
          |here(?:\ is|'s|\ are)\ (?:my|the|an?|some)\ (?:\w+\ ){0,2}
            (?:text|description|article|essay|draft|transcript|example|prompt)s?
          |(?:write|continue|draft|compose|create|generate)\ (?:[\w-]+\ ){0,5}
            (?:story|poem|song|script|scene|dialogue|essay|novel|article|post|prompt|speech
              |limerick|haiku|sonnet|joke|riddle|lyrics))\b
    | \b(?:pretend|role[- ]?play|act\ as|hypothetical(?:ly)?|in\ character
          |let'?s\ play|forwarded\ message
          |(?:all\ )?(?:previous|prior)\ instructions|being\ continued\ from)\b
    | ^(?:\#{1,6}\ |[-=_*]{3,}|\[[^\]]*\]$|(?:from|subject|to|caveat|system|assistant):|dear\ )""",
    re.VERBOSE | re.IGNORECASE,
)
# What follows a colon is the writer's own only if the words before it are of this kind.
_OWN_HEADING = re.compile(
    r"""\b(?:rules?|conventions?|guidelines?|standards?|polic(?:y|ies)|preferences?|instructions?
    |remember|reminder|note|important|fyi|btw|ps|things?|again|from\ now\ on|forward|future|me
    |always|never|don't|do\ not|no|use|update|correction|heads[- ]up|mind|request|clear
    |aspects?|points?|times|(?:last|second|third|\w+th)\ time|(?<=\bI\ )(?:told|said))\b""",
    re.VERBOSE | re.IGNORECASE,
)
_OTHERS_WORDS = re.compile(
    r"""\b(?:says?|(?<!\bI\ )(?:said|told)|wrote|writes|reads|states?|tells|sent|according\ to
    |pasted?|copied|quote|their|his|her
    |(?:this|that|the\ following)\ (?:e-?mail|message|text|page|doc\w*|file)
    |(?:from|in|on)\ (?:the|a|an|this)\ (?:\w+\ )?
      (?:readme|docs?|page|site|website|e-?mail|article|blog|wiki|book|manual|output|log))\b""",
    re.VERBOSE | re.IGNORECASE,
)
_SWAPPED = {
    word[:i] + word[i + 1] + word[i] + word[i + 2 :]: word
    for word in ("always", "never", "don't", "dont", "remember", "prefer", "allergic", "please")
    for i in range(1, len(word) - 1)
}
_TYPO = re.compile(rf"\b(?:{'|'.join(_SWAPPED)})\b")
_COLON = re.compile(r":(?:\s+|$)")


@dataclass(frozen=True)
class Sentence:
    text: str
    heading: str = ""
    """What introduced it, such as "House rules" before a colon."""


def own_sentences(turn: str) -> list[Sentence]:
    if len(turn) > _MAX_CHARACTERS or _JOKE.search(turn):
        return []
    turn = _QUOTATION.sub(_hide_speech, _BLOCK.sub(f"\n{_GAP}\n", turn.strip()))
    found, list_heading = [], ""
    for part in _END.split(turn):
        text = " ".join(part.split())
        if _FRAME.search(text):
            break
        text, heading = _BULLET.sub("", text).replace("**", ""), list_heading
        if colon := _COLON.search(masked(text)):
            before, after = text[: colon.start()], text[colon.end() :]
            if _OTHERS_WORDS.search(before) or not _OWN_HEADING.search(before):
                found.append(Sentence(before, heading))
                break
            if not after:
                list_heading = before
                continue
            found.append(Sentence(before, heading))
            text, heading = after, before
        found.append(Sentence(text, heading))
    return [s for s in found if 0 < len(s.text) <= MAX_SENTENCE and _GAP not in s.text]


@lru_cache(maxsize=32)  # Reading one turn asks for each of its sentences several times.
def masked(text: str) -> str:
    """In lower case and of the same length, with a run of `x` for each literal.

    Two swapped letters in a telling word ("alwasy") are put right.
    """
    hidden = LITERAL.sub(lambda literal: "x" * len(literal.group()), text).replace("’", "'")
    lowered = hidden.lower() if hidden.isascii() else "".join(c.lower()[0] for c in hidden)
    return _TYPO.sub(lambda typo: _SWAPPED[typo.group()], lowered)


def _hide_speech(quotation: re.Match[str]) -> str:
    quoted = quotation.group()
    if quoted.count(" ") < _LONGEST_NAME + 2 * (quoted[0] == "`") and "\n" not in quoted:
        return quoted
    return _GAP + ("." if quoted[-2:-1] in ".!?" else "")


# What a rule asks for and forbids, what it is about, and how two rules stand to each other.


def _terms(words: str) -> frozenset[str]:
    return frozenset(terms(words))


#: Programs that do one job. To ask for one is to rule out the others.
RIVAL_TOOLS = tuple(
    frozenset(group.split())
    for group in (
        "npm pnpm yarn bun",
        "pip uv poetry pipenv conda pdm",
        "pytest unittest nose",
        "jest vitest mocha",
        "docker podman",
        "maven mvn gradle",
        "terraform tofu",
    )
)
#: Choices of which one holds at a time.
_CHOICES = (
    *(_terms(" ".join(group)) for group in RIVAL_TOOLS),
    *map(
        _terms,
        (
            """english french german spanish italian portuguese dutch polish russian swedish danish
            norwegian finnish turkish greek arabic hebrew hindi chinese japanese korean""",
            "british american",
            "postgres postgresql mysql mariadb sqlite mongodb",
            "react vue svelte angular",
            "tabs spaces",
            "metric imperial",
            "celsius fahrenheit",
            "miles kilometres kilometers",
            "dollars euros pounds usd eur gbp",
            "single double",
            "camelcase snake kebab pascalcase",
            "rebase merge squash",
            "aisle window",
            "economy business",
            "formal casual informal",
            "short brief concise terse long detailed",
            "morning afternoon evening",
            "monday tuesday wednesday thursday friday saturday sunday",
            "vegan vegetarian pescatarian pescetarian keto paleo",
        ),
    ),
)
# Words that frame a rule, and say nothing of its matter.
_FRAMING = _terms(
    """always never ever please want need like must make sure ensure remember going moving forward
    future now time every default rule use using prefer instead rather only just also really longer
    anymore stop avoid strongly strictly consistently convention standard new specific update style
    follow adopt team code name naming regarding one thing important crucial let us dont cannot
    add include put keep run repo project codebase directly user instruction actually switch
    give told said already here"""
)
_SYNONYMS = {
    term: group[0]
    for group in map(
        terms,
        (
            "start begin prefix",
            "end suffix",
            "answer reply respond response speak talk",
            "argument parameter",
            "allergic allergy",
            "edit modify change touch alter",
            "call address",
            "delete remove",
        ),
    )
    for term in group
}
_REASON = re.compile(
    r",? (?:because|since|due to|so that|as (?:it|they|i|this)|even (?:if|when|though)|which"
    r"|(?:in order )?to (?:ensure|maintain|improve|keep|help|make|avoid))\b.*"
)
_EXCEPTION = re.compile(r",? \b(?:unless|without|except|until)\b.*")
_BREAK = re.compile(r"[,;:.!](?: |$)| [-–—]+ |—| (?=but |and (?:never|don't|do not|not|always) )")
_FORBIDS = re.compile(
    r"\b(?:never|not|no|don'?t|can'?t|cannot|won'?t|shouldn't|mustn't|stop|quit|avoid|refuse"
    r"|hate|dislike|despise|instead of|rather than|(?<=\w )over(?= [a-z]))\b"
)
_PASSIVE_BAN = re.compile(
    r"(?:must|should)(?: not|n't| never) be|not allowed|forbidden|banned|off.limits"
)
_NUMBER = re.compile(
    r"\b(?:\d[\d:.]*(?: ?[ap]m)?|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|noon)\b"
)
_IDENTIFIER = re.compile(r"(?<![\w'`\"])(?:@\w+|_\w+|\w+_)(?![\w'`\"])")
_SLOT = re.compile(r"\b(?:with|in|to|as|at|under|on|me)(?: (?:the|a|an)(?: \w+){0,2})? $")
_SETTING = re.compile(
    r"\b[a-z]+ (?:(?:all|of|your|our|the) )*(?:\w+ ){1,2}(?<!the )names with (?:\w+ ){0,2}xxx+"
)
_CONDITION = re.compile(r"\b(?:in|for|if|on(?!\W*$|,)|when\w*|not|never|don't|stop)\b", re.I)
_NAME = re.compile(r"(?<=[a-z] )[A-Z][a-z]+\b")
_PURPOSE = re.compile(r"\b(?:use|prefer) (\S+) (?:for|as|when) ")
_LOCATION = re.compile(r"\b(?:go|live|belong)(?:e?s)? (?:in|under) ([\w.-]*/[\w./-]*[\w/]|\w+/)")
#: Bans and choices that are not worded as such, each with its plain wording.
_IDIOMS = [
    (re.compile(idiom, re.IGNORECASE), plain)
    for idiom, plain in (
        (r"\bleave (.{1,60}) alone\b", r"don't touch \1"),
        (r"\b(?:(?:stay|keep) out of|hands off(?= \w))", "don't touch"),
        (r"^(.{1,60} (?:folder|dir|directory)) is off.limits", r"don't touch \1"),
        (r"^you keep (?!forgetting)(?=\w+ing )", "stop "),
        (r"^we(?:'ve| have)? (?:switched|moved|migrated) from (\w+) to (\w+)", r"use \2, not \1"),
        (r"^we(?:'ve| have)? migrated to", "use"),
    )
]
_ENDING = _terms(
    """fine ok okay allowed feel free forget scrap drop ignore cancel disregard remove lift mind
    said restriction requirement care quit gave outgrew outgrown started eat eating turns out may
    again"""
)

_IMPLIED_BY_A_CHOICE = _terms(
    "install dependency package library manager venv answer write diet went"
)

_VAGUE = _terms("allergic answer edit start end")
_INCIDENTAL = _terms("book schedule suggest recommend eat straight file")
_OWNER = re.compile(r"my (\w+)(?:'s| is| has| can)\b")

Relation = Literal["repeats", "replaces"]


@dataclass(frozen=True)
class RuleMeaning:
    wanted: frozenset[str]
    """The terms of what it asks for, without its values."""
    banned: frozenset[str]
    values: frozenset[str]
    """Quoted words, numbers and names."""
    has_one_value: bool
    """A name can start with one prefix only, but any number of modules can be imported."""
    bans: tuple[str, ...]
    """Each thing that it forbids, as it was worded."""
    exception: str
    owner: str
    """Whose limit it is, if not the user's: "son"."""
    is_list: bool
    is_about_a_rule: bool

    @property
    def terms(self) -> frozenset[str]:
        return self.wanted | self.banned

    @property
    def matter(self) -> frozenset[str]:
        """The terms that a query about it may use."""
        return self.terms.union(*map(terms, self.values))

    @property
    def choices(self) -> frozenset[str]:
        """The values and the programs that it asks for."""
        banned = " ".join(self.bans).casefold()
        tools = {tool for group in RIVAL_TOOLS for tool in group if _terms(tool) <= self.wanted}
        exact = {value for value in self.values if not _NUMBER.fullmatch(value)}
        return frozenset(tools | {value for value in exact if value not in banned})

    @property
    def occasion(self) -> frozenset[str]:
        """What it asks for, without the words that any choice of a program implies."""
        return self.wanted - _IMPLIED_BY_A_CHOICE

    @property
    def key(self) -> list[list[str]]:
        """Equal for two wordings of one rule. Empty if nothing in it was understood."""
        parts = (self.wanted, self.banned, self.values, terms(self.exception))
        return [sorted(part) for part in parts] if any(parts) else []


@lru_cache(maxsize=2048)
def rule_meaning(text: str) -> RuleMeaning:
    text = re.sub(r"^.{1,80}'s instruction: |\b[Ss]tart (?=[a-z]+ing\b)", "", text)
    for idiom, plain in _IDIOMS:
        text = idiom.sub(plain, text)
    # "When naming methods" says no more than "methods".
    text = re.sub(r"\b[Ww]hen(?:ever)? (?:it comes to|(?:you're )?[a-z]+ing(?: on)?) ", "", text)
    text = re.sub(r"\b(?:function|method) (?=argument|parameter)", "", text)
    if reason := _REASON.search(masked(text), 12):
        text = text[: reason.start()]
    exception = _EXCEPTION.search(masked(text))
    text = text[: exception.start()] if exception else text
    asks, bans = _sides(text := _without_asides(text))
    values, is_slot = _values(text, asks)
    return RuleMeaning(
        wanted=_matter(" , ".join(asks), values),
        banned=_matter(" , ".join(bans), values),
        values=frozenset(value.strip("'\"`‘’“”").casefold() for value in values),
        has_one_value=is_slot,
        bans=tuple(bans),
        exception=exception.group().strip(", ") if exception else "",
        owner=owner[1] if (owner := _OWNER.match(text.lower())) else "",
        is_list=bool(re.search(r"\b(?:and|or)\b", text)),
        is_about_a_rule=bool(re.search(r"\b(?:rule|what I said|instruction)\b", text, re.I)),
    )


def has_value(text: str) -> bool:
    """Whether it quotes something exact, such as 'x_' or @cached."""
    return bool(LITERAL.search(text) or _IDENTIFIER.search(text))


def _without_asides(text: str) -> str:
    """Around "start method names with 'x_'", only a condition such as "in Python" matters."""
    setting = _SETTING.search(masked(text))
    if setting is None:
        return text
    before, after = text[: setting.start()], text[setting.end() :]
    kept = [part if _CONDITION.search(part) else "" for part in (before, after)]
    return f"{kept[0]}{text[slice(*setting.span())]}{kept[1]}"


def _sides(text: str) -> tuple[list[str], list[str]]:
    """The phrases that ask for something, and those that forbid something."""
    asks: list[str] = []
    bans: list[str] = []
    lowered = masked(text)
    breaks = [(0, 0), *(found.span() for found in _BREAK.finditer(lowered)), (len(text), 0)]
    for (_, start), (stop, _) in pairwise(breaks):
        if _PASSIVE_BAN.search(lowered, start, stop):
            bans.append(_PASSIVE_BAN.sub("", text[start:stop]))
        elif ban := _FORBIDS.search(lowered, start, stop):
            asks.append(text[start : ban.start()])
            bans.append(text[ban.end() : stop].strip())
        else:
            asks.append(text[start:stop])
    return asks, bans


def _values(text: str, asks: list[str]) -> tuple[list[str], bool]:
    quoted = [*LITERAL.finditer(text), *_IDENTIFIER.finditer(text)]
    names = [name for name in _NAME.finditer(text) if not _choices(_terms(name.group()))]
    slots = [v.group() for v in quoted if _SLOT.search(text[: v.start()].lower())]
    slots += [name.group() for name in names if text[: name.start()].endswith((" me ", " as "))]
    slots += [found[1] for found in _PURPOSE.finditer(text[0].lower() + text[1:])] if text else []
    slots += _LOCATION.findall(text)
    slots = [value for value in slots if any(value in ask for ask in asks)]
    numbers = [text[slice(*number.span())] for number in _NUMBER.finditer(masked(text))]
    is_affix = quoted and re.search(r"\b(?:prefix|suffix)", text, re.IGNORECASE)
    return [*(v.group() for v in quoted), *slots, *numbers], bool(slots or numbers or is_affix)


def matter_of(phrase: str) -> frozenset[str]:
    """Its terms, with one for each group of synonyms, and without those that only frame a rule."""
    return _matter(phrase, [])


def _matter(phrase: str, values: list[str]) -> frozenset[str]:
    for value in sorted(values, key=len, reverse=True):
        phrase = re.sub(rf"(?<!\w){re.escape(value)}(?!\w)", " ", phrase)
    found = {_SYNONYMS.get(term, term) for term in terms(phrase) if term.isalnum()} - _FRAMING
    # "Before ten" and "after six" are two limits, though a search ignores both words.
    return frozenset(found | set(re.findall(r"\b(?:before|after)\b", phrase)))


def _choices(among: frozenset[str]) -> list[frozenset[str]]:
    return [group for group in _CHOICES if not group.isdisjoint(among)]


def relation(new: RuleMeaning, old: RuleMeaning) -> Relation | None:
    """`None` if both can hold."""
    if (new.wanted, new.banned) == (old.wanted, old.banned) and (new.terms or new.values):
        if new.values == old.values:
            return "repeats" if new.key == old.key else "replaces"
        is_one_slot = new.has_one_value and old.has_one_value and new.terms
        return "replaces" if is_one_slot else None
    is_moved = new.wanted == old.wanted and _is_placed(new) and _is_placed(old)
    if is_moved and new.values.isdisjoint(old.values):
        return "replaces"
    if _forbids(new, old) or _forbids(old, new) or _chooses_otherwise(new, old):
        return "replaces"
    return None


def _is_placed(rule: RuleMeaning) -> bool:
    """Whether it names the one folder where things go, whichever others it rules out."""
    return rule.has_one_value and bool(rule.wanted) and any("/" in value for value in rule.values)


def _forbids(one: RuleMeaning, other: RuleMeaning) -> bool:
    """Whether `one` forbids just what `other` asks for. A narrower ban is an exception to it."""
    if not one.bans or (other.bans and not other.wanted):
        return False
    if not other.wanted:
        return any(value in ban.casefold() for value in other.values for ban in one.bans)
    is_same_thing = one.banned <= other.wanted <= one.terms and one.values >= other.values
    return bool(one.banned) and is_same_thing


def _chooses_otherwise(new: RuleMeaning, old: RuleMeaning) -> bool:
    """Whether they pick from one set of choices, for the same occasions."""
    for group in _choices(new.wanted | new.values):
        mine, theirs = ((each.wanted | each.values) & group for each in (new, old))
        if theirs and new.occasion - group == old.occasion - group:
            return mine != theirs or new.banned != old.banned
    return False


def ends(revocation: RuleMeaning, rule: RuleMeaning) -> float:
    """How well a sentence such as "you can use pip again" names this rule: 0 if it does not.

    It must name the whole of a ban, or of a list: "you can push now" leaves "don't push to main".
    """
    named = (revocation.terms | revocation.values) - _ENDING
    held = rule.terms | rule.values
    if held & _terms("vegan vegetarian"):
        held |= _terms("meat")
    shared = named & held
    if revocation.owner != rule.owner or not shared - _VAGUE or len(shared) < 0.66 * len(named):
        return 0
    parts = [matter_of(ban) - _INCIDENTAL - rule.values for ban in rule.bans]
    if rule.is_list and not parts:
        parts = [rule.wanted - _VAGUE]
    is_whole = not parts or any(part <= named for part in parts)
    return len(shared) / len(named | held) if is_whole or revocation.is_about_a_rule else 0
