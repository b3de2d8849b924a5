"""Mask credentials before text is stored, embedded or shown to a model.

A credential is known by its shape (an issuer's prefix, a key block) or by its place (after
`password=`, in a URL, in an Authorization header). Hashes and ids are left alone.
"""

import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

MASK = "[redacted]"

# An error that repeats this many characters of a request is quoting it.
_ECHO = 16
_ERROR_CHARS = 600

# Issuers' prefixes, each with the shape of what follows it.
_ISSUED = {
    r"sk-": r"[\w-]{16,}",
    r"[sr]k_(?:live|test)_": r"\w{10,}",
    r"(?:sk|gsk|hf|npm|r8|ww|tok|whsec|lsv2|sbp|ntn|secret|shpat|dop_v1|lin_api)_": r"[\w-]{20,}",
    r"(?:gh[pousr]|github_pat)_": r"\w{20,}",
    r"(?:glpat|pypi|xai|pplx|tvly|m0|nvapi|GOCSPX)-": r"[\w-]{20,}",
    r"(?:xox[a-z]|xapp)-": r"[\w-]{10,}",
    r"(?:AKIA|ASIA)": r"[A-Z0-9]{16}\b",
    r"AIza": r"[\w-]{30,}",
    r"(?:ya29|hvs|SG)\.": r"[\w-]{20,}+(?:\.[\w-]{20,})?",
    r"eyJ": r"[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*",
}
_SECRET_NAME = (
    r"pass(?:word|wd|phrase|code)|pwd|secret|token|credentials?"
    r"|(?:api|access|secret|private|account|auth|signing|encryption|license)[ _-]?key"
)
_NAME_HINTS = ("pass", "pwd", "secret", "token", "credential", "key")
_SECRET_KEY = re.compile(rf"(?:{_SECRET_NAME}|authorization|cookie)\Z", re.IGNORECASE)
_VALUE = (
    r"""(?:\\?["'`](?P<quoted>[^"'`\n]{1,512}?)\\?["'`]"""
    r"""|(?P<bare>[^\s"'`,;&=\\][^\s"'`,;&\\]*+))"""
)

# What stands where a secret would, in code, templates and documentation.
_STAND_IN = re.compile(
    r"[$<{\[(%*~/]|\.\.|[A-Za-z_][\w.]*+[(\[]|[a-z_]+(?:\.[A-Za-z_]+)+\Z|[A-Z]+(?:_[A-Z]+)+\Z"
    r"|(?i:none|null|nil|true|false|str|string|bytes|int|required|optional|yes|no)\Z"
)
_EXPRESSION = re.compile(r"\$[{(]|\$[A-Z\d_]+\Z|[{<\[]|[A-Za-z_][\w.]*+[(\[]")
_WORDS = re.compile(r"[^\W\d_][a-z]*+(?:[ _-][^\W\d_][a-z]*+)*+|[A-Z]{1,7}")


class _Rule(NamedTuple):
    hints: tuple[str, ...]  # lower-case; the pattern runs only on text that holds one
    pattern: re.Pattern[str]
    replace: str | Callable[[re.Match[str]], str]


def mask(text: str) -> str:
    """Return `text` with each credential replaced by `MASK`."""
    lowered = text.lower()
    for hints, pattern, replace in _RULES:
        if any(map(lowered.__contains__, hints)):
            text = pattern.sub(replace, text)
    return text


def mask_data(value: Any) -> Any:
    """Mask every string in a JSON value, and whatever is kept under a name such as `password`."""
    if isinstance(value, str):
        return mask(value)
    if isinstance(value, Mapping):
        return {mask_data(key): _mask_field(str(key), item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [mask_data(item) for item in value]
    return value


def mask_error(reason: str, sent: str) -> str:
    """A model's error, masked, and cut short of any quote of what the model was `sent`.

    Errors go to logs and failed jobs, out of erasure's reach.
    """
    reason = mask(reason)
    for start in range(min(len(reason) - _ECHO, _ERROR_CHARS) + 1):
        if start == _ERROR_CHARS or reason[start : start + _ECHO] in sent:
            return f"{reason[:start]}…"
    return reason


def _mask_field(name: str, value: Any) -> Any:
    if not _SECRET_KEY.search(name[-32:]):
        return mask_data(value)
    if isinstance(value, list | tuple):
        return [_mask_field(name, item) for item in value]
    if isinstance(value, str | int) and not isinstance(value, bool):
        return MASK if _is_secret(name, str(value), literal=True) else mask_data(value)
    return mask_data(value)


def _is_secret(name: str, value: str, *, literal: bool) -> bool:
    """Judge the value given for `name`. A `literal` is surely a value, and not prose or code."""
    name = name.lower()
    if not value or (name.endswith("pwd") and value.startswith("/")):
        return False
    if _STAND_IN.match(value) and not _is_scrambled(value):
        return False
    # "Token" also means a word, a coin or a count, so its value has to look the part.
    if name.endswith("token"):
        return len(value) >= 8 and (literal or not _WORDS.fullmatch(value))
    return literal or (len(value) >= 4 and not _WORDS.fullmatch(value))


def _is_scrambled(value: str) -> bool:
    """A password may well start with `$` or `(`, but then it also mixes in digits."""
    return not _EXPRESSION.match(value) and any(map(str.isdigit, value))


def _mask_issued(match: re.Match[str]) -> str:
    # Slugs and identifiers can start like a key, but they go on in plain words.
    is_slug = re.fullmatch(r"[a-z]{1,14}(?:[_-](?:[a-z]{1,14}|\d{1,4})){3,}", match[0])
    return match[0] if is_slug else MASK


def _mask_named(match: re.Match[str]) -> str:
    name, link = match["name"], match["link"]
    group = "quoted" if match["quoted"] else "bare"
    value = match[group] if match["quoted"] else match[group].rstrip(".:)]}")
    ends_line = match.string[match.end() : match.end() + 1] in ("", "\r", "\n")
    is_setting = link == "=" or (link.strip() == ":" and ends_line and not _in_prose(match))
    is_variable = value.lower().endswith(name.lower())
    literal = group == "quoted" or (is_setting and not is_variable and not _STAND_IN.match(value))
    if not _is_secret(name, value, literal=literal):
        return match[0]
    start = match.start(group) - match.start()
    return match[0][:start] + MASK + match[0][start + len(value) :]


def _in_prose(match: re.Match[str]) -> bool:
    """Tell "here is my secret: practice" from a line of settings. A password is always one."""
    before = match.string[max(0, match.start() - 2) : match.start()]
    return bool(re.fullmatch(r"\w ", before)) and not match["name"].lower().startswith("pass")


def _mask_nearby(match: re.Match[str]) -> str:
    value = match[2]
    return match[1] + MASK if len(re.findall(r"\d[A-Za-z]", value)) >= 3 else match[0]


def _mask_header(match: re.Match[str]) -> str:
    return match[0] if _WORDS.fullmatch(match[2].rstrip(".")) else match[1] + MASK


_RULES = (
    _Rule(
        ("private key",),
        re.compile(
            r"-----BEGIN [A-Z ]{0,24}PRIVATE KEY(?: BLOCK)?-----"
            r"(?:(?:[^-]|-(?!----))*+-----END [A-Z ]{0,40}-----|(?:\s|\\n|[\w+/=]{16,})*+)"
        ),
        MASK,
    ),
    _Rule(
        ("_", "-", "akia", "asia", "aiza", "ya29.", "hvs.", "sg.", "eyj"),
        re.compile(
            r"(?:(?<![\w-])|(?<=\\n))(?:"
            + "|".join(prefix + rest for prefix, rest in _ISSUED.items())
            + ")",
            re.ASCII,
        ),
        _mask_issued,
    ),
    _Rule(("://",), re.compile(r"(://[^\s:/@]{0,128}:)(?![${<])[^\s/]{1,256}(?=@)"), rf"\1{MASK}"),
    _Rule(
        ("hooks.slack.com", "/api/webhooks/"),
        re.compile(r"(hooks\.slack\.com/services/|/api/webhooks/)[\w/-]{20,}"),
        rf"\1{MASK}",
    ),
    _Rule(
        ("bearer", "authorization"),
        re.compile(
            r"""((?i:\bbearer |authorization["']?: ?["']?(?:basic |token )?))([\w.~+/-]{8,}+=*)"""
        ),
        _mask_header,
    ),
    _Rule(
        ("curl ",),
        re.compile(r"""( (?:-u|--user) ["']?[\w.@-]{1,128}:)(?![${<])[^\s"']+"""),
        rf"\1{MASK}",
    ),
    # Only MySQL's clients join a password to -p. To `docker` it is a port, and `find` has -print.
    _Rule(
        ("mysql", "mariadb"),
        re.compile(
            r"((?:(?<![\w/.-])|(?<=bin/))(?:mysql|mariadb)[a-z-]{0,12}+"
            r"(?:(?: +\w[^\s;&|]{0,128}+)? +-[^\s;&|]{1,128}+){0,16}?(?: +\w[^\s;&|]{0,128}+)? +-p)"
            r"""(?!["']?[${<]|[\d.]+:\d|(?:rint0?|rune|erm|ath)(?!\S))"""
            r"""(?:"[^"\n]{1,256}"|'[^'\n]{1,256}'|[^\s"'`;]+)"""
        ),
        rf"\1{MASK}",
    ),
    _Rule(
        ("--pass", "--token", "--secret", "-key"),
        re.compile(rf"--(?P<name>{_SECRET_NAME})(?P<link> )(?!-){_VALUE}"),
        _mask_named,
    ),
    _Rule(
        _NAME_HINTS,
        re.compile(
            rf"""(?P<name>{_SECRET_NAME})(?:\\?["'])?"""
            rf"(?P<link>[ \t]{{0,8}}(?::=|=>|[:=：])[ \t]{{0,8}}| (?:is|was)(?: now)?:? ){_VALUE}",
            re.IGNORECASE,
        ),
        _mask_named,
    ),
    # A long run of letters and digits, a few words after a credential is spoken of.
    _Rule(
        _NAME_HINTS,
        re.compile(
            rf"((?:{_SECRET_NAME})(?: [a-z']{{1,12}}){{0,4}}:? [\"'`]?)([\w+/-]{{16,}}+=*)",
            re.IGNORECASE | re.ASCII,
        ),
        _mask_nearby,
    ),
)
