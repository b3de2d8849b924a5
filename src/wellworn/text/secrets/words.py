"""Judges by their words whether a name stands for a credential, and whether a value is one."""

import re
from enum import IntEnum
from functools import lru_cache
from typing import TypeAlias

from wellworn.base.checks import MASK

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
    "|crypt|otp|mnemonic|dockerconfig|licen|seed"
)
"""Every name that has any strength holds one of these."""

_PASSWORD = re.compile(r"pass(?:word|wd|phrase|code)\Z|secret\Z|.pwd\Z|\A(?:psk|mnemonic)\Z")
_SHORT_FOR_PASSWORD = re.compile(
    r"(?:db|pg|ssh|require|store|key|user|admin|root|smtp|mail|ftp|bind|my)?(?:pass|pw|pwd)"
)
_ACCOUNTS = word_set("db ssh become sudo user admin root smtp mail ftp bind wifi proxy auth redis")
_TOKENS = word_set(
    "credential credentials creds cred auth authorization masterauth secrets passwords"
)
_WEAK = word_set(
    "keys tokens iv salt pepper session sessionid sessid phpsessid jsessionid sid sig pat"
    " cookie otp dockerconfigjson license licence seed"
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
    " b hex plain raw primary secondary admin root ro rw v str string readonly replica backup"
    " sandbox fallback previous confirm confirmation"
)
# ...and these, that the value is only something about it.
_DESCRIPTORS = word_set(
    "file path dir url uri endpoint name names id ids arn ref type kind length len size count field"
    " label header prefix suffix pattern regex re format policy algorithm alg method mode env var"
    " version hash digest sha fingerprint checksum error message msg prompt help hint expiry ttl"
    " timeout at time class provider address chars oid"
)
_PUBLIC = word_set(
    "public pub publishable commit rev revision etag tag uuid guid uid sum integrity md hash"
    " sha digest checksum fingerprint trace request nonce cursor hostname container image"
    " build release certificate cert crt ca next page idempotency cache boundary"
)
_IDS = re.compile(r"keys?|sig|signature|seed|primary key|(?:.* )?(?:ids?|session)")
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_PIECE = re.compile(rf"{_WORD.pattern}|\d+")
_SPEAKABLE = re.compile(r"(?=.{3})(?>(?:[^aeiouy\d]{0,4}+[aeiouy]++)+)[^aeiouy\d]{0,4}+", re.I)
# Each letter, then those that often follow it in words. Over half of all other pairs never do.
_FOLLOWERS = (
    "abcdfgiklmnprstuvwxyz babceilorstuy cacehiklorstuy dadegilorstuy eabcdefghiklmnopqrstuvwxy"
    " faefilorstuy gaeghilmnorsu haeiortuy iabcdefgklmnoprstvxz jaeou kaeis lacdeflopistuvy"
    " mabeilmopsuy nacdefghiklmnopstuvy oabcdefgiklmnoprstuvwxy padehiloprstuy qu"
    " rabcdefgiklmnoprstuvwy sacefhiklmopstuwy tacdehilmoprstuwy uabcdefgilmnoprst vaeio"
    " waehinors xceipt yeimnopst zaeio"
)
_USUAL_PAIRS = frozenset(row[0] + after for row in _FOLLOWERS.split() for after in row[1:])
_TECHNICAL = re.compile(
    r"(?:base|b|sha|md|utf|u?int|[uif]|float|oauth|aes|[hre]s|x|ed|pkcs|pbkdf|argon|ipv|v|python)"
    r"-?(?:[1-358]|12|16|32|58|64|128|256|384|512|509|25519)(?!\d)"
    r"|\b[a-z]{1,5}\d[a-z]{0,3}(?=_[a-z]{3})",  # As in ssh2_connect.
    re.IGNORECASE,
)
CREDENTIAL_WORD = re.compile(
    r"(?<!com)pass|pwd|pw\b|secret|token|(?<!mon|don|tur|hoc|mic)key|cred|auth", re.IGNORECASE
)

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
# Sentences and commands have these, and passphrases seldom do.
_GRAMMAR = word_set(
    "the a an is are was be been has have must should can cannot will may not no to of for in on"
    " at by with from or and if that this it you your please too invalid wrong missing required"
    " failed error optional default string value enter new run make docker python test"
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
            # In a setting such as DB_PASSWORD_EU, an unknown word likely says which one it is.
            is_setting = found == Strength.STRONG and name.isupper()
            return min(found, max(ceiling, Strength.TOKEN) if is_setting else ceiling)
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
        is_verb = word == "pass" and not (before in _ACCOUNTS or (before and name.isupper()))
        return Strength.TOKEN if is_verb else Strength.STRONG
    for noun, otherwise in (("token", Strength.TOKEN), ("key", Strength.WEAK)):
        if word.endswith(noun):
            kind = word.removesuffix(noun) or before
            if kind in _PLAIN_KINDS:
                return Strength.NONE
            return Strength.STRONG if kind in _SECRET_KINDS else otherwise
    if word in _TOKENS or (word == "pin" and (before or name == "PIN")):
        return Strength.TOKEN
    return Strength.WEAK if word in _WEAK or word == "signature" else Strength.NONE


def _odd_pairs(piece: str) -> int:
    piece = piece.lower()
    return sum(piece[i : i + 2] not in _USUAL_PAIRS for i in range(len(piece) - 1))


def is_word(piece: str) -> bool:
    """Whether it is spelled as words are."""
    return len(piece) >= 3 and piece.isalpha() and _odd_pairs(piece) <= len(piece) // 7


def is_jumble(value: str) -> bool:
    """Whether it reads as a generated password: letters of both cases, and hardly a word."""
    value = value[:JUDGED_CHARS]
    if len(value) < 8 or " " in value or value in (value.lower(), value.upper()):
        return False
    pieces = _WORD.findall(_TECHNICAL.sub("word", value))
    if len(pieces) < 3 or not value.isascii():
        return False
    if any(CREDENTIAL_WORD.match(piece) for piece in pieces if len(piece) > 3):
        return False
    in_words = sum(len(piece) for piece in pieces if is_word(piece))
    return in_words < 0.45 * sum(map(len, pieces))


def is_passphrase(value: str) -> bool:
    """Whether it is four or more words that make no sentence."""
    if not re.fullmatch(r"[A-Za-z]{2,16}(?: [A-Za-z]{2,16}){3,23}\d{0,4}", value):
        return False
    words = value.lower().split()
    is_long = len(words) >= 12  # A wallet's words come from a list that has some of those.
    return not any(w in _GRAMMAR and (len(w) < 4 or not is_long) for w in words) and (
        is_long or not CREDENTIAL_WORD.search(value)
    )


def describes(name: str) -> bool:
    """Whether a value of this name is an id, a hash or something else that is no secret."""
    words = words_of(name)
    return not _PUBLIC.isdisjoint(words) or "".join(words[-1:]) in _DESCRIPTORS


def is_random(value: str) -> bool:
    """Whether it reads as generated: many short pieces, or few that could be spoken."""
    pieces = _PIECE.findall(_TECHNICAL.sub("word", value[:JUDGED_CHARS]))
    size = sum(map(len, pieces))
    if size < 8 or not any(map(str.isalpha, pieces)):
        return False
    spoken = sum(len(piece) for piece in pieces if _SPEAKABLE.fullmatch(piece))
    words = [piece for piece in pieces if piece.isalpha()]
    if sum(map(_odd_pairs, words)) >= max(5, 0.35 * (sum(map(len, words)) - len(words))):
        return True
    if len(pieces) < 4:
        return size >= 12 and spoken < 0.2 * size
    return size < (2.5 if size < 20 else 3) * len(pieces) or spoken < 0.55 * size


def is_generated(value: str) -> bool:
    """Whether it could be a key that a machine issued: long, random and plainly encoded."""
    value = value[:JUDGED_CHARS]
    has_version = re.search(r"-\d\.\d", value)  # GPL-2.0-or-later
    return bool(re.fullmatch(r"[\w+/=.:~%|-]{16,}", value)) and not has_version and is_random(value)


def is_wordy(value: str) -> bool:
    """Whether it is only words, as prose and identifiers are. `hunter2` is more than that."""
    rest = _TECHNICAL.sub("", value[:JUDGED_CHARS])
    return not re.search(r"\d|\w[!@#$%^&+~]+\w", rest) and not is_random(value)


def is_stand_in(value: str) -> bool:
    """Whether it is a variable, a template, a path, a placeholder or a keyword."""
    value = value[:JUDGED_CHARS]
    if value.startswith(MASK[:-1]) or value.lower() in _KEYWORDS or _STAND_IN.match(value):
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
            return is_passphrase(value) or (not is_wordy(value) and value.count(" ") < 5)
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
    return is_generated(value) or (name.isupper() and len(value) >= 16 and is_jumble(value))


def is_secret_field(name: str, value: str) -> bool:
    """Judges a field of structured data, where a header's value is masked whole."""
    name = name[-64:]
    if name.lower().endswith(("authorization", "cookie")):
        return not is_stand_in(value)
    return is_secret(name, value)
