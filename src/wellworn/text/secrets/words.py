"""Judges by their words whether a name stands for a credential, and whether a value is one."""

import re
from enum import IntEnum
from functools import lru_cache
from typing import TypeAlias

from wellworn.base.limits import MASK

Span: TypeAlias = tuple[int, int]

JUDGED_CHARS = 200
"""A value is judged by this much of its start."""


class Strength(IntEnum):
    """How surely a name stands for a credential."""

    NONE = 0
    WEAK = 1  # MAPS_KEY: the value has to look random
    TOKEN = 2  # "token" is also a word, a coin or a count: the value has to be more than words
    STRONG = 3  # DB_PASSWORD: any literal value


def word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


STEMS = (
    "pass|pw|secret|token|key|cred|auth|salt|pepper|psk|sess|sig|sid|pin|pat|cookie"
    "|crypt|otp|mnemonic|dockerconfig"
)
"""Every name that has any strength holds one of these."""

_PASSWORD = re.compile(r"pass(?:word|wd|phrase|code)\Z|secret\Z|.pwd\Z|\A(?:psk|mnemonic)\Z")
_SHORT_FOR_PASSWORD = re.compile(
    r"(?:db|pg|ssh|require|store|key|user|admin|root|smtp|mail|ftp|bind|my)?(?:pass|pw|pwd)"
)
_TOKENS = word_set(
    "credential credentials creds cred auth authorization masterauth secrets passwords"
)
_WEAK = word_set(
    "keys tokens iv salt pepper session sessionid sessid phpsessid jsessionid sid sig pat"
    " cookie otp dockerconfigjson"
)
_SECRET_KINDS = word_set(
    "api access secret private account auth signing encryption license licence master client app"
    " subscription shared admin service refresh bearer bot consumer hmac jwt deploy"
)
_PLAIN_KINDS = word_set(
    "public pub publishable cache foreign sort partition idempotency object host row"
    " page next continuation pagination sync cancel first second last single multi render"
)
# After the credential's word, these say which one it is...
_QUALIFIERS = word_set(
    "prod production dev development staging stage test qa live local old new current base value"
    " b hex plain raw primary secondary admin root ro rw v str string"
)
# ...and these, that the value is only something about it.
_DESCRIPTORS = word_set(
    "file path dir url uri endpoint name names id ids arn ref type kind length len size count field"
    " label header prefix suffix pattern regex re format policy algorithm alg method mode env var"
    " version hash digest sha fingerprint checksum error message msg prompt help hint expiry ttl"
    " timeout at time class provider address chars oid"
)
_IDS = re.compile(r"keys?|sig|signature|primary key|(?:.* )?(?:ids?|session)")
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_PIECE = re.compile(rf"{_WORD.pattern}|\d+")
_SPEAKABLE = re.compile(r"(?=.{3})(?:[^aeiouy\d]{0,4}+[aeiouy]++)++[^aeiouy\d]{0,4}+", re.I)
_TECHNICAL = re.compile(
    r"(?:base|b|sha|md|utf|u?int|[uif]|float|oauth|aes|[hre]s|x|ed|pkcs|pbkdf|argon|ipv|v|python)"
    r"-?(?:[1-358]|12|16|32|58|64|128|256|384|512|509|25519)(?!\d)",
    re.IGNORECASE,
)
CREDENTIAL_WORD = re.compile(r"pass|pwd|pw\b|secret|token|key|cred|auth", re.IGNORECASE)

# What stands where a secret would, in code, templates and documentation.
_STAND_IN = re.compile(
    r"""
      \\?\$(?:\{[\w{ !#]|\([a-zA-Z<]|[({]\Z|(?:[A-Z_][A-Z\d_]*|[a-z_]+[A-Za-z_]*\d?|\d)
        (?:[\s"',;)\]}]*\Z|[\s"'/\[(]|[.:-]\$|\.[a-z]|->))
    | .{0,40}?(?:\$\{[A-Za-z_]+[\w.]*[}:]|\{\{[ .]|\{[a-z_.]*\}|%\(\w+\)s|%s\Z)
    | \{\{ | \{% | [#]\{ | <%  | \{(?!\w*\d[A-Za-z])[\w.\[\]'"!:()]+\}?\Z
    | %\w+%\Z | %[a-z]\Z | @\w+@\Z
    | <[A-Za-z][A-Za-z _.:/-]*(?:>|\Z) | \[[A-Za-z][A-Za-z _-]*(?:\]|\Z) | __[A-Z_]+__\Z
    | (?:~|\.\.?)?/(?:[a-z._-]+[\w.-]{0,2}|Users)(?:/|\Z) | [A-Z]:\\ | [a-z][a-z+]{1,12}://
    | [\w./-]+\.(?:pem|key|crt|json|txt|ya?ml|p12|py|js|ts|go|html|env|md)\Z
    | .{0,80}?(?:\[\^?[\w-]{0,9}(?:0-9|a-z|A-Z)|\(\?[P:]|\\[wds][+*]|%Y-?%m)
    | \W*\Z | [xX]+\Z | .{0,12}(?:\*{3}|[xX]{4}|\.\.\.|…|•)
    """,
    re.VERBOSE,
)
_PLACEHOLDER_WORDS = word_set(
    "your example placeholder changeme change replace redacted masked hidden dummy fake todo here"
    " insert sample"
)
_KEYWORDS = word_set(
    "none null nil undefined true false yes no on off str string bytes int bool boolean number any"
    " object unknown required optional include omit same-origin default empty unset enabled"
    " disabled auto text test foo bar baz"
)


def words_of(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name)]


@lru_cache(maxsize=4096)
def strength(name: str) -> Strength:
    """Reads the name from its end: `DB_PASSWORD_PROD` is a password, `password_file` is not."""
    words, ceiling = words_of(name), Strength.STRONG
    while words:
        word = words.pop()
        if found := _word_strength(word, words[-1] if words else "", name):
            return min(found, ceiling)
        if word in _DESCRIPTORS and words[-1:] not in (["session"], ["secret"]):
            break
        if word not in _QUALIFIERS:
            ceiling = Strength.WEAK
    return Strength.NONE


def _word_strength(word: str, before: str, name: str) -> Strength:
    if _PASSWORD.search(word):
        return Strength.STRONG
    if before in _PLAIN_KINDS:
        return Strength.NONE
    if _SHORT_FOR_PASSWORD.fullmatch(word):
        is_verb = word == "pass" and not (before and name.isupper())
        return Strength.TOKEN if is_verb else Strength.STRONG
    for noun, otherwise in (("token", Strength.TOKEN), ("key", Strength.WEAK)):
        if word.endswith(noun):
            kind = word.removesuffix(noun) or before
            if kind in _PLAIN_KINDS:
                return Strength.NONE
            return Strength.STRONG if kind in _SECRET_KINDS else otherwise
    if word in _TOKENS or (word == "pin" and before):
        return Strength.TOKEN
    return Strength.WEAK if word in _WEAK or word == "signature" else Strength.NONE


def is_random(value: str) -> bool:
    """Whether it reads as generated: many short pieces, or few that could be spoken."""
    pieces = _PIECE.findall(_TECHNICAL.sub("word", value[:JUDGED_CHARS]))
    size = sum(map(len, pieces))
    if size < 8 or not any(map(str.isalpha, pieces)):
        return False
    spoken = sum(len(piece) for piece in pieces if _SPEAKABLE.fullmatch(piece))
    if len(pieces) < 4:
        return size >= 12 and spoken < 0.2 * size
    return size < (2.5 if size < 20 else 3) * len(pieces) or spoken < 0.55 * size


def is_generated(value: str) -> bool:
    """Whether it could be a key that a machine issued: long, random and plainly encoded."""
    return bool(re.fullmatch(r"[\w+/=.:~%|-]{16,}", value[:JUDGED_CHARS])) and is_random(value)


def is_wordy(value: str) -> bool:
    """Whether it is only words, as prose and identifiers are. `hunter2` is more than that."""
    rest = _TECHNICAL.sub("", value[:JUDGED_CHARS])
    return not re.search(r"\d|\w[!@#$%^&+~]+\w", rest) and not is_random(value)


def is_stand_in(value: str) -> bool:
    """Whether it is a variable, a template, a path, a placeholder or a keyword."""
    value = value[:JUDGED_CHARS]
    if value.startswith(MASK[:-1]) or _STAND_IN.match(value) or value.lower() in _KEYWORDS:
        return True
    return not _PLACEHOLDER_WORDS.isdisjoint(words_of(value)) and is_wordy(value)


def names_a_credential(value: str) -> bool:
    """Whether it reads as a name, such as `new_password1`, `X-Api-Key` or `Enter password`."""
    if not is_wordy(re.sub(r"(?<=[a-z])\d\Z", "", value)):
        return False
    last = "".join(words_of(value)[-1:])
    is_compound = len(words_of(value)) > 1 and bool(CREDENTIAL_WORD.search(value))
    return is_compound or bool(CREDENTIAL_WORD.match(last))


def is_secret(name: str, value: str) -> bool:
    """Judges a value that is surely a literal, and not prose or code."""
    value, level = value[:JUDGED_CHARS], strength(name)
    if not level or is_stand_in(value):
        return False
    if level == Strength.STRONG:
        is_sentence = value.count(" ") >= 3 and not re.search("(?i)phrase|mnemonic", name)
        if is_sentence:
            return not is_wordy(value) and value.count(" ") < 5
        return not names_a_credential(value) and len(value) >= 3
    if " " in value or not value.isascii():
        return False
    if level == Strength.TOKEN:
        if value.isdigit():
            return len(value) >= (4 if "pin" in words_of(name) else 12)
        return len(value) >= 8 and not is_wordy(value) and any(map(str.isalpha, value))
    # Under the bare name "key", a hash or an id is far likelier than a credential.
    is_id = _IDS.fullmatch(" ".join(words_of(name)))
    if is_id and not name.isupper() and value in (value.lower(), value.upper()):
        return False
    return is_generated(value)


def is_secret_field(name: str, value: str) -> bool:
    """Judges a field of structured data, where a header's value is masked whole."""
    name = name[-64:]
    if name.lower().endswith(("authorization", "cookie")):
        return not is_stand_in(value)
    return is_secret(name, value)
