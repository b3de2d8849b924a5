"""Finds values that look like credentials where credentials are spoken of, whatever the syntax.

The less a value looks like one, the closer it has to be.
"""

import re
from collections.abc import Iterator

from wellworn.text.secrets.words import (
    Span,
    Strength,
    describes,
    is_generated,
    is_jumble,
    is_random,
    is_secret,
    is_stand_in,
    is_wordy,
    strength,
    word_set,
    words_of,
)

# How far before a key, and how far after it, a word about credentials counts.
_BEFORE, _AFTER = 160, 40
_TOPIC = re.compile(
    r"passw|passphrase|secret|token(?!iz)|cred(?!it)|auth(?!or\b|or[^i])|log ?in|sign(?:ing|s?\()"
    r"|key(?!word|board|error)|jwt|hmac|crypt|cipher|fernet|bearer|api\b|_pass\b|appid"
)
_CLOSE_TOPIC = re.compile(
    r"passw|secret|credential|api[ _-]?key"
    r"|(?:api|access|auth|your|the|this|new|my)[ _-](?:token|key)\b"
    r"|(?:my|our|your) \w+ (?:token|key)\b|client\(|auth\(|login|hmac|sign\(|appid"
)
_KEY = re.compile(
    r"(?:(?<![\w.~/+\\$%@#-])|(?<=\\[nt]))[A-Za-z\d+/_-]{16,512}+={0,2}+(?![\w(\[=/+@-]|\.\w|:\S)",
    re.ASCII,
)
_LABEL = re.compile(r"""([A-Za-z][\w.-]*+)(?: is| was|: W/)?[ \t\\"'`:=>(\[]*+\Z""")
_ENVIRONMENT = re.compile(r"""[A-Z][A-Z\d_]{2}(?:=(?:[\w-]{1,40}=)?|: )\\?["']?\Z""")
_LITERAL = re.compile(r"""(?:[=:(] ?|, )b?\\?["']\Z|\w(?:: | = |=)\Z""")
_HEX = re.compile(r"(?:0x)?[\da-f]{32,}|[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}")
# Services issue keys of 32 hex digits, and wallets' keys have 64. A git hash has 40.
_HEX_KEY = re.compile(r"[\da-f]{32}|0x[\da-f]{64}")
_CALL = re.compile(r"""(\w{1,40})\((?:[^(),\n]{1,40}, ?){0,2}["']\Z""")
# Calls that take a hash, a number or an id.
_TAKES_NO_KEY = word_set(
    "assert expect equal equals eq be check compare test hex unhexlify hexlify bytes int big bn"
    " from parse decode get find fetch load retrieve delete remove update open id print log append"
    " push add write replace startswith transaction receipt block"
)

_PASSWORD_TOPIC = re.compile(
    r"pass(?:w(?:ord|ort|d)|phrase)|cred(?:s|entials?)|log(?:ged)? ?in|sign in|authenticate"
    r"|pass(?= is )"
)
_WORD = re.compile(r"""(?:(?<=[ \t"'`])|(?<=[a-z]:))[^\s"'`\\]{7,64}+(?=[\s"'`]|\\[nr"]|\Z)""")
# A word with a number or signs on it, as people make them up.
_MADE_UP = re.compile(r"[A-Za-z][a-z]{3,15}(?:[A-Z][a-z]{2,12})?[!@#$*]?\d{2,6}[!@#$%*?]{0,2}")
_MADE_UP_END = re.compile(
    r"""\d(?<=[a-z!@#$*]\d)\d{1,5}+[!@#$%*?]{0,2}+(?=[\s"'`,;)<]|\.(?!\S)|\\[nr"]|\Z)""", re.ASCII
)
_MADE_UP_START = re.compile(r"""(?:\A|[\s"'`,:=(>]|\\n)([A-Za-z]{4,28}+[!@#$*]?)\Z""")
_ANY_PASSWORD_TOPIC = re.compile(
    r"passw|passphrase|(?<![a-z])(?:pwd?|creds?|auth|senha)\b|credential|log(?:ged)? ?in\b"
    r"|secret|bcrypt|wi-?fi|contrase|mot de passe|kennwort|wachtwoord"
    r"|пароль|密码|パスワード|^pass |[_.]pass\b",
    re.MULTILINE,
)
# An account's name, just before its password.
_ACCOUNT = re.compile(
    r"""(?:["'](?:root|admin|sa|postgres|guest|\w{0,12}user|[\w.]{1,32}@[\w.]{1,32})["'], ?["']"""
    r"""|(?: -u| --user|\buser(?:name)?)[ =:]{1,2}[\w.@-]{1,32}[,: /]{1,3}"""
    r"|\b(?:root|admin) ?[:/] ?| /p:)\Z"
)
_USER_LABEL = re.compile(r"(?i)(?:user(?:name)?|login|as|for|account|host|database|db|branch|-u)\Z")
_NUMBERED = re.compile(
    r"(?i)(?:test|user|issue|ticket|line|port|error|base|[a-z]*int|float|bug|case|pass|node|python"
    r"|django|version|host|server|item|step|page|windows|ubuntu|admin|linux|http|[a-z]*chacha)\d+"
    r"|[a-z]+(?:16|32|53|64|128|256|512)"
)
_CODE = re.compile(r"[a-z]{3}(?:Id)?[(\[.=_/:-]|\A[\w.]+\(\Z|\w[.,]\w+[.,(]|[<>{}\[\]|]")
_QUOTED_WORD = re.compile(r"""(?<=[(, =])(["'])([^\s"'\\]{8,64}+)\1""")
_CALL_TOPIC = re.compile(r"passw|secret|credential|auth(?!or)|login|connect\(")

_NAME = re.compile(r"[A-Za-z][\w.-]*+")

_HEADING = re.compile(r"(?:passw(?:or)?d|secret|token|[_ ]key) {0,40}+(?:[|│\t]|,\w|\r?\n)")
_ROW = re.compile(r"[^\n]{1,400}+(?:\n|\Z)")

# A line of YAML or of indented JSON, after any line number or diff sign.
_LINE = re.compile(
    r"(?P<indent>(?:[ ]{0,8}\d{1,7}[\t→:|-]|[+>]|-(?=  ))?[ \t]*+)(?P<dash>- )?"
    r"""(?:"?(?P<name>[\w./-]{1,80})"?(?::(?= |\r?$)| =) *)?"""
    r"""["']?(?P<value>[^\s"']*+)(?P<rest>[^\n]*+)\n?""",
    re.MULTILINE,
)
_OPENING = re.compile(r"""(?:: ?[|>\[{]?[+-]?|" \{| = [\[{])\r?\n""")
_SECRET_OBJECT = re.compile(r"""kind\\?"?: ?\\?"?Secret\b|SecureString""")
_INLINE_DATA = re.compile(r"""[dD]ata\\?": ?\{([^{}\n]{1,8192}+)\}""")
_INLINE_VALUE = re.compile(r"""": ?\\?"([^"\\]{4,})""")
_VALUE_FIELD = re.compile(r""""Value\\?": ?\\?"([^"\\\n]{4,})""")


def find(text: str, lowered: str, runs: list[Span]) -> Iterator[Span]:
    for start, stop in runs:
        for key in _KEY.finditer(text, start, stop + 2):
            if key.end() <= stop and _is_key(text, lowered, key):
                yield key.span()
    yield from _jumbles(text, lowered)
    yield from _arguments(text, lowered)
    yield from _made_up(text, lowered)
    yield from _columns(text, lowered) if "\n" in text else ()
    yield from _blocks(text, lowered)


def _is_key(text: str, lowered: str, key: re.Match[str]) -> bool:
    """A generated value is a key if credentials are the topic, and nothing calls it an id."""
    value, start = key[0], key.start()
    is_one_case = value.islower() or value.isupper()
    if is_one_case and not _HEX.fullmatch(value):
        return False
    reach = max(0, start - _BEFORE)
    line = line_before(text, start, 80)
    is_variable = _ENVIRONMENT.search(line[-50:])
    # In code and settings, a string that is nothing but a long jumble needs no topic.
    is_long = len(value) >= 24 or text.startswith(")", key.end() + 1)  # Less in a last argument.
    is_literal = not is_one_case and is_long and len(value) <= 128 and _LITERAL.search(line[-4:])
    if _HEX_KEY.fullmatch(value) and _is_given_to_a_client(line) and len(set(value)) > 9:
        return True
    if not (is_variable or is_literal or _TOPIC.search(lowered, reach, key.end() + _AFTER)):
        return False
    if not (is_one_case or (is_jumble(value) and is_random(value))) or is_stand_in(value):
        return False
    label = found[1] if (found := _LABEL.search(line)) else ""
    # An id says what it is of, as `req_…` does.
    if describes(label) or re.match(r"[a-z]{2,12}\d{0,3}[_-]|/[a-z]{3,}/", value):
        return False
    if is_one_case:  # So are hashes and ids, which are far more common.
        if is_variable:
            is_sized = len(value) in (32, 48, 64) and "=" in is_variable[0]
            return (is_sized or bool(_TOPIC.search(label.lower()))) and not label.endswith("KEY")
        if len(value) == 40 and line.endswith((" in ", " at ", " by ", " since ")):  # A commit.
            return False
        is_named = len(value) != 40 and any(map(_is_key_name, _NAME.findall(line[-32:])))
        return "-" not in value and bool(is_named or _CLOSE_TOPIC.search(line[-48:].lower()))
    is_plain = not re.search(r"\d", value) or "_" in value
    if is_plain and (len(value) < 24 or text[key.end() : key.end() + 1] not in "\"'`\r\n"):
        return False
    return len(value) >= 20 and not _is_wrapped(text, key)


def _is_given_to_a_client(line: str) -> bool:
    """Whether the line ends in a call's argument, and has no word for a hash or a lookup."""
    if not (call := _CALL.search(line)):
        return False
    return _TAKES_NO_KEY.isdisjoint(words_of(line[: call.end(1)])) and not describes(line)


def _is_key_name(name: str) -> bool:
    return name.isupper() and "_" in name and strength(name) > Strength.NONE


def line_before(text: str, place: int, most: int) -> str:
    return text[max(0, place - most) : place].rpartition("\n")[2]


def _is_wrapped(text: str, key: re.Match[str]) -> bool:
    """Whether it is part of a certificate, a public key or another long encoded thing."""
    before = text[max(0, key.start() - 100) : key.start()]
    return key[0].startswith(("AAAA", "MII")) or bool(
        re.search(r"(?:[A-Za-z\d+/]{60}|-----)\W{1,24}\Z|base64,.{0,12}\Z|\bh1:\Z", before, re.S)
    )


def _jumbles(text: str, lowered: str) -> Iterator[Span]:
    """What looks like a generated password, in the rest of a line that speaks of one."""
    place = 0
    while topic := _PASSWORD_TOPIC.search(lowered, place):
        place = topic.end()
        line = text[place : place + 140].partition("\n")[0].partition("\\n")[0]
        if line[:1].isalnum() or line[:1] in "_./-":
            continue
        for word in _WORD.finditer(line):
            value = word[0].rstrip(".,;:)")
            skip = user.end() if (user := re.match(r"[a-z][\w.@-]*:(?=[^/:])", value)) else 0
            start = word.start() + skip
            if start <= 72 and is_password(value[skip:]) and not _is_labelled(line[:start]):
                yield place + start, place + word.start() + len(value)
        place += min(len(line), 32)


def _arguments(text: str, lowered: str) -> Iterator[Span]:
    """A string that is nothing but a generated password, in a line about signing in."""
    place = 0
    while topic := _CALL_TOPIC.search(lowered, place):
        start = max(place, topic.start() - len(line_before(text, topic.start(), 80)))
        place = topic.end() + len(text[topic.end() : topic.end() + 140].partition("\n")[0])
        for word in _QUOTED_WORD.finditer(text, start, place):
            value = word[2]
            is_signed = re.search(r"[!@#$%^&*~]", value) and not re.search(r"[<>{}\[\]|/]", value)
            if is_signed and is_jumble(value) and is_random(value) and not is_stand_in(value):
                yield word.span(2)


def _made_up(text: str, lowered: str) -> Iterator[Span]:
    """What looks like a person's password, near a word for one or after an account's name."""
    for end in _MADE_UP_END.finditer(text):
        reach = max(0, end.start() - 120)
        if not (word := _MADE_UP_START.search(text, max(0, end.start() - 32), end.start())):
            continue
        start, before = word.start(1), text[reach : word.start(1)]
        value = text[start : end.end()]
        if not _MADE_UP.fullmatch(value) or _NUMBERED.fullmatch(value):
            continue
        is_evident = before.endswith(("('", '("')) and not value[-1].isdigit()  # f('Summer2024!')
        is_topic = _ANY_PASSWORD_TOPIC.search(lowered, reach, end.end() + _AFTER)
        if is_evident or ((is_topic or _ACCOUNT.search(before)) and not _is_labelled(before)):
            yield start, end.end()


def _is_labelled(before: str) -> bool:
    """Whether what follows is called a user, an id or something else that is no password."""
    label = _LABEL.search(before[-48:])
    if label and "(" in label[0] and "crypt" in label[1]:  # What bcrypt.hash takes is no hash yet.
        return False
    return bool(label and (describes(label[1]) or _USER_LABEL.match(label[1])))


def is_password(value: str) -> bool:
    """Whether it looks like a password, made up or generated, and not like code."""
    if _MADE_UP.fullmatch(value):
        return not _NUMBERED.fullmatch(value)
    if not re.search(r"[\d!@#$%^&*~?+]", value) or _CODE.search(value):
        return False
    return is_jumble(value) and not is_stand_in(value)


def _columns(text: str, lowered: str) -> Iterator[Span]:
    """The cells of a table, or of CSV, under a heading such as `password`."""
    place = 0
    while heading := _HEADING.search(lowered, place):
        place = heading.end()
        start = text.rfind("\n", max(0, place - 200), heading.start()) + 1
        if place - start > 200 or not (row := _ROW.match(text, start)):
            continue
        place, mark = row.end(), max("|,\t│", key=row[0].count)
        names = [name.strip() for name in row[0].split(mark)]
        if not all(re.fullmatch(r"[\w -]{0,32}", name) for name in names):
            continue
        while len(names) > 1 and (row := _ROW.match(text, place)):
            cells = row[0].split(mark)
            if len(cells) != len(names) and row[0].strip("-+─┼├┤ \r\n"):
                break
            for name, cell in zip(names, cells, strict=False):
                value = cell.strip()
                if re.fullmatch(r"[^\s'\"]{6,}", value) and _is_cell_secret(name, value):
                    yield place + cell.index(value), place + cell.index(value) + len(value)
                place += len(cell) + 1
            place = row.end()


def _is_cell_secret(name: str, value: str) -> bool:
    return is_secret(name, value) and (is_generated(value) or is_password(value))


def _blocks(text: str, lowered: str) -> Iterator[Span]:
    """What is nested under a credential's name, or under the data of a Kubernetes Secret."""
    is_secret_object = ("kind" in lowered or "securestring" in lowered) and bool(
        _SECRET_OBJECT.search(text)
    )
    if is_secret_object:
        for data in _INLINE_DATA.finditer(text):
            yield from (value.span(1) for value in _INLINE_VALUE.finditer(text, *data.span(1)))
        for value in _VALUE_FIELD.finditer(text) if "securestring" in lowered else ():
            if "securestring" in lowered[max(0, value.start() - 60) : value.start()]:
                yield from () if is_stand_in(value[1]) else [value.span(1)]
    place = 0
    while opening := _OPENING.search(text, place):
        place = opening.end()
        head = line_before(text, opening.start(), 100)
        name = head.rpartition(" ")[2].rpartition("\t")[2].strip('"')
        is_data = is_secret_object and name in ("data", "stringData")
        if not (is_data or strength(name)) or not (parent := _LINE.match(head + ":")):
            continue
        if not parent["name"] and not head.startswith("variable "):
            continue
        while (line := _LINE.match(text, place)) and _is_nested(line, parent):
            place = line.end()
            nested = line["value"]
            if line["rest"].strip("\"', \r") or len(nested) < 6 or is_stand_in(nested):
                continue
            if is_data or _is_nested_secret(line["name"] or "", nested):
                yield line.span("value")


def _is_nested(line: re.Match[str], parent: re.Match[str]) -> bool:
    depth = len(line["indent"]) + bool(line["dash"]) - len(parent["indent"])
    return depth > 2 * bool(parent["dash"]) and line.end() > line.start()


def _is_nested_secret(name: str, value: str) -> bool:
    if describes(name) or not re.fullmatch(r"[^(\[{,]+", value) or is_wordy(value):
        return False
    is_key = re.fullmatch(r"[A-Za-z\d+/=]{16,}", value) and is_random(value)
    return bool(is_key) or (name in ("default", "value", "") and is_password(value))
