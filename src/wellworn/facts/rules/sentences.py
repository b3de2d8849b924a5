"""The sentences of a turn that its writer typed and means, as opposed to pasted or made up."""

import re
from dataclasses import dataclass

#: A longer turn is a document.
MAX_CHARACTERS = 8_000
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
    |aspects?|points?)\b""",
    re.VERBOSE | re.IGNORECASE,
)
_OTHERS_WORDS = re.compile(
    r"""\b(?:says?|said|wrote|writes|reads|states?|told|tells|sent|according\ to|pasted?|copied
    |quote|their|his|her|(?:this|that|the\ following)\ (?:e-?mail|message|text|page|doc\w*|file)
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
    if len(turn) > MAX_CHARACTERS or _JOKE.search(turn):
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
