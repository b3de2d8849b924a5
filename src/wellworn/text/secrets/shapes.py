"""Finds credentials without a name: by an issuer's prefix, or by where a URL or a tool has them."""

import re
from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

from wellworn.text.secrets.words import (
    CREDENTIAL_WORD,
    JUDGED_CHARS,
    Span,
    is_jumble,
    is_random,
    is_stand_in,
    is_wordy,
    names_a_credential,
)

# Issuers' prefixes, each with the shape of what follows it.
_ISSUED = {
    r"sk-": r"[\w-]{16,}",
    r"[sr]k_(?:live|test)_": r"\w{10,}",
    r"(?:sk|gsk|hf|npm|r8|ww|tok|whsec|lsv2|sbp|sb_secret|ntn|secret|lin_api)_": r"[\w-]{20,}",
    r"(?:shp(?:at|ca|pa|ss)|do[opr]_v1|gl(?:c|sa)|sntry[su]|pscale_(?:tkn|pw))_": r"[\w=-]{20,}",
    r"(?:pcsk|figd|rubygems|nfp|dckr_pat|hcp|napi|phx|tfp|re|fw|rnd|bkua)_": r"[\w-]{24,}",
    r"(?:gh[pousr]|github_pat)_": r"\w{20,}",
    r"(?:gl(?:pat|ptt|rt|dt|cbt)|pypi|xai|pplx|tvly|m0|nvapi|GOCSPX)-": r"[\w-]{20,}",
    r"(?:PMAK|NRAK|xkeysib|sq0atp|sq0csp|tskey|pul|csk|AGE-SECRET-KEY)-": r"[\w-]{20,}",
    r"(?:xox[a-z]|xapp)-": r"[\w-]{10,}",
    r"(?:AKIA|ASIA|ABIA|ACCA)": r"[A-Z0-9]{16}\b",
    r"(?:AIza|ATATT3|AKCp|1//0)": r"[\w=-]{30,}",
    r"(?:dapi|key-|SK)": r"[0-9a-f]{32}\b",
    r"(?:[ps]k|ya29|hv[sbr]|SG|dp\.(?:pt|st|sa))\.": r"[\w-]{20,}+(?:\.[\w-]{20,})?",
    r"eyJ": r"[\w-]{8,512}+\.[\w-]{8,}+\.[\w-]*",
    r"\d{8,10}:AA": r"[\w-]{32,}",
    r"[MNO][A-Za-z\d]{23,25}\.[\w-]{6}\.": r"[\w-]{27,}",
    r"[A-Za-z\d]{14}\.atlasv1\.": r"[\w=-]{40,}",
    r"[\w.~]{3}\dQ~": r"[\w.~-]{30,}",
}
_ISSUED_KEY = (
    r"(?:\b|(?<=\\[nt])|(?<=%3D))(?=[\w.:~/-]{16})(?<![a-z]-)(?:"
    + "|".join(prefix + rest for prefix, rest in _ISSUED.items())
    + ")"
)
_ARGUMENT = r"""(?P<secret>"[^"\n]{1,256}"|'[^'\n]{1,256}'|[^\s"'`\\]*[^\s"'`\\;])"""
# The rest of one command, up to a flag.
_UP_TO = r"""(?:",)?(?:(?>(?:[ ]|\\\n)+)[^\s;&|]{1,200}+){0,16}?(?>(?:[ ]|\\\n)+)"?"""


class _Rule(NamedTuple):
    hints: tuple[str, ...]  # lower-case; the pattern runs only on text that holds one
    pattern: str  # its group `secret` is what is masked
    accepts: Callable[[str], bool]


def _is_literal(value: str) -> bool:
    value = value.strip("\"'")
    return not is_stand_in(value) and not names_a_credential(value) and not value.startswith("--")


def _is_opaque(value: str) -> bool:
    return not is_wordy(value) and not is_stand_in(value)


def _is_unlike_a_name(value: str) -> bool:
    """After `mysql -u ana -p` comes a database, and after `journalctl -u web -p` a level."""
    is_name = re.fullmatch(r"[a-z]{1,10}|[a-z\d]+(?:[_./-]+[a-z\d]+)+|-.*", value)
    return not is_name and _is_literal(value)


def _is_issued(token: str) -> bool:
    """Slugs and identifiers can start like a key, but they go on in plain words."""
    body = re.sub(r"\A[A-Za-z\d]+[_-]", "", token[:JUDGED_CHARS])
    parts = re.split(r"[_-]", body)
    plain = r"(?:[A-Za-z]?[a-z]{0,14}|[A-Z]{2,14})\d{0,4}|[A-Z]{1,4}\d{1,3}[A-Z]{1,8}\d?|[a-z][A-Z]"
    if len(parts) > 1 and all(re.fullmatch(plain, part) for part in parts):
        return False
    return not is_stand_in(body) and (body.isalpha() or not is_wordy(body))


def _rule(hints: str, pattern: str, accepts: Callable[[str], bool] = _is_literal) -> _Rule:
    return _Rule(tuple(hints.split("|")), pattern, accepts)


def _flag(programs: str, flag: str) -> _Rule:
    """A short flag means a password only to some programs: to `ssh`, -p is a port."""
    program = rf"(?:(?<![\w/.-])|(?<=bin/)|(?<=\\n))(?:{programs})[a-z-]{{0,12}}+"
    return _rule(programs, program + _UP_TO + flag + _ARGUMENT)


_RULES = (
    # After a host, digits and a slash are a port and a path.
    _rule(
        "://",
        r"://[^\s:/\"'\[]{0,128}+:(?!\d{1,5}[/?#]|/)"
        r"(?P<secret>(?:(?!://)[^\s\"'`<>]){1,256})@(?=[\w\[$%{/])",
    ),
    _rule("://", r"://(?P<secret>[\w-]{20,256}+)(?::|:x-oauth-basic)?@", is_random),
    # A user, a password and a host, in a URL that has lost its scheme.
    _rule(
        "@",
        r":(?<=\w:)(?P<secret>[^\s:/@\"'`<>\\]{8,128}+)@(?!sha\d)[a-z][\w.-]{0,128}+[:/]",
        lambda value: is_jumble(value) and _is_opaque(value),
    ),
    _rule("@tcp(|@unix(", r"\w:(?P<secret>[^\s:\"']{1,128})@(?:tcp|unix)\("),
    _rule("sqlplus|jdbc:oracle", r"(?:sqlplus (?:-\w )?|:thin:)\w{1,64}/(?P<secret>\S{1,128})@"),
    _rule(
        "hooks.slack.com|/api/webhooks/|webhook.office.com|api.telegram.org",
        r"(?:hooks\.slack\.com/\w{1,12}/|/api/webhooks/|/IncomingWebhook/|telegram\.org/bot)"
        r"(?P<secret>[\w/:-]{20,})",
        _is_opaque,
    ),
    _rule(
        "bearer|authorization",
        r"""(?i:\bbearer |authorization\\?["']?\]?(?: ?[:=,] ?| (?=["']))"""
        r"""\\?["']?(?:[a-z-]{3,12} )?)"""
        r"(?P<secret>[\w.~+/:|-]{7,}[\w+/]=*)(?![\w(\[])",
        _is_opaque,
    ),
    _rule(
        "curl|http |wget",
        r""" (?:-u ?|-U |--(?:proxy-)?user[ =]|--auth[ =]|-a )["']?[\w.@+/-]{1,128}+:"""
        r"""(?!\d{1,5}\s)(?P<secret>[^\s"']+)""",
    ),
    # A key in the user's place, with no password.
    _rule(
        "curl",
        r""" (?:-u ?|--user[ =])["']?(?P<secret>[\w.+/=-]{16,256}+):(?![^\s"'])""",
        is_random,
    ),
    _rule(
        "jwt.",
        r"""jwt\.(?:sign|verify|encode|decode)\((?:\{[^\n]{0,200}?\}|[\w.]{1,64}), ?"""
        r"""["'](?P<secret>[^"'\n]{6,256})["']""",
    ),
    _rule(
        "auth|login(|credential",
        r"""(?:auth ?= ?|Auth|Credentials?|\.login)\(["'][^"'\n]{1,64}["'], ?"""
        r"""["'](?P<secret>[^"'\n]{1,256})["']""",
    ),
    # MySQL's clients join the password to -p. To `docker` that is a port, and `find` has -print.
    _flag("mysql|mariadb", r"-p(?![\d.]+:\d|(?:rint0?|rune|erm|ath)(?!\S))"),
    _flag("login|mongo|twine", r"-p (?![\d.]+:\d)"),
    _flag("7z|rar ", "-p"),
    _flag("ssh-keygen", "-[NP] (?!''|\"\")"),
    _flag("redis-cli|valkey-cli", "-a "),
    _flag("sqlcmd|bcp |zip|unzip|mosquitto_", "-P "),
    _flag("ldap", "-w "),
    _flag("nuget", "-k "),
    _flag("smbclient", r"-U ?[\w\\/.-]{1,64}%"),
    _rule("sshpass", rf"sshpass -p ?{_ARGUMENT}"),
    _rule(
        "htpasswd", rf"htpasswd -[a-zA-Z]{{0,3}}b[a-zA-Z]{{0,3}} \S{{1,200}} \S{{1,64}} {_ARGUMENT}"
    ),
    _rule(
        "-stdin|--with-token|sudo -s|chpasswd",
        r"""(?:echo|printf) (?:-n )?["']?(?:\w{1,32}:)?(?P<secret>[^\s"']{1,512}+)["']? ?\| ?"""
        r"[^\n|]{0,200}?(?:--password-stdin|--with-token|sudo -S|chpasswd)",
    ),
    _rule(
        "identified ",
        r"""(?i:(?:['"`]|(?:user|to) [\w@.%-]{1,64}) identified """
        r"""(?:with \w{1,32} )?by) ["'](?P<secret>[^"'\n]{1,256})["']""",
    ),
    _rule("set password", r"(?i:set password for) \S{1,128} ?= ?'(?P<secret>[^'\n]{1,256})'"),
    _rule("securestring", rf"ConvertTo-SecureString (?:-String |-AsPlainText )?(?!-){_ARGUMENT}"),
    # Commands that take an account, then its password.
    _rule(
        "rabbitmqctl|http-basic.|mc alias",
        r"(?:rabbitmqctl (?:add_user|change_password)|config http-basic\.\S{1,64}"
        rf"|mc alias set \S{{1,64}} \S{{1,200}}) \S{{1,64}} {_ARGUMENT}",
    ),
    _rule("snmp-server", rf"snmp-server community {_ARGUMENT}", _is_opaque),
    _rule("acl setuser", rf"(?i:acl setuser) [^\n>]{{1,200}}>{_ARGUMENT}"),
    _rule("net user", rf"net user [\w.-]{{1,64}} (?![/*]){_ARGUMENT}", _is_opaque),
    _rule(" pass:", rf"-pass(?:in|out|word)? pass:{_ARGUMENT}"),
    _rule(
        "--from-literal",
        r"create secret (?:(?!create secret )[^\n]){0,200}?"
        rf"--from-literal[= ][\w.-]{{1,64}}={_ARGUMENT}",
        _is_opaque,
    ),
    _rule(
        "--value|--body|--secret-string",
        rf"(?:secrets? (?:set|put|create)|SecureString|-secret(?:-value)?){_UP_TO}"
        rf"--(?:value|body|secret-string)[ =](?![\"']?[{{@]){_ARGUMENT}",
    ),
    # Whatever the program or the format, a password follows its user.
    _rule(
        " -p ",
        rf" (?:-[uU]|--user(?:name)?) [\w.@-]{{1,64}}+ -[pP] (?![\d.:]+(?![^\s/])){_ARGUMENT}",
        _is_unlike_a_name,
    ),
    _rule(
        "user",
        r"\b(?i:user(?:name)?[:=] ?[\w.@-]{1,64}+[ ,;]{1,4}(?:pass(?:word)?|pwd?)[:=] ?)"
        r"(?P<secret>[a-z]{8,64}+)(?=\s|\Z)",
        lambda value: _is_literal(value) and not CREDENTIAL_WORD.search(value),
    ),
    _rule("code=", r"[?&]code=(?P<secret>[\w./%=-]{20,})", is_random),
    # .netrc and .pgpass
    _rule(
        "login ", r"\blogin \S{1,128}\s{1,32}password (?P<secret>\S+)(?= *(?:\r?\n|\Z| machine))"
    ),
    _rule(
        ":543|:643|:*:",
        r"[\w*]:(?:[56]43\d|\*):[A-Za-z*][\w*-]{0,63}:[A-Za-z*][\w.@*-]{0,63}:(?!\*[:'])(?P<secret>[^\s\"]+)",
    ),
)
_HINTED = [(hint, rule) for rule in _RULES for hint in rule.hints]

_COOKIES = re.compile(r"""(?i:cookie\\?["']?: ?\\?["']?|--cookie ["']?| -b ["'])([^\n"']++)""")
_COOKIE = re.compile(r"(?:\A|; ?)(?!(?i:expires|domain|path|max-age)=)[\w.%-]++=([^\s;\\]{8,})")

_KEY_EDGE = re.compile(
    r"-{4,5} ?(?P<edge>BEGIN|END) [A-Z\d ]{0,24}PRIVATE KEY(?: BLOCK)? ?-{4,5}|Private-Lines: \d+"
)
_BASE64 = re.compile(r"(?:(?<!\\)|(?<=\\[nr]))[A-Za-z\d+/]{20,}+=*")
# What can lie between two lines of a key: a line number, a file's name, quotes or a PEM header.
_KEY_GAP = 160


def find(text: str, lowered: str, runs: list[Span]) -> Iterator[Span]:
    for start, stop in runs:
        for key in _compiled(_ISSUED_KEY).finditer(text, start, stop):
            if _is_issued(key[0]):
                yield key.span()
    for _, pattern, accepts in {rule for hint, rule in _HINTED if hint in lowered}:
        for match in _compiled(pattern).finditer(text):
            if accepts(match["secret"]):
                yield match.span("secret")
    if "cookie" in lowered or " -b " in lowered:
        yield from _cookies(text)
    if "private" in lowered:
        yield from _private_keys(text)


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    """On first use: most processes need few of the rules, and a hook has to start quickly."""
    return re.compile(pattern, re.ASCII)


def _cookies(text: str) -> Iterator[Span]:
    for header in _COOKIES.finditer(text):
        for cookie in _COOKIE.finditer(header[1]):
            if _is_opaque(cookie[1]):
                yield header.start(1) + cookie.start(1), header.start(1) + cookie.end(1)


def _private_keys(text: str) -> Iterator[Span]:
    """A key is the encoded lines beside its first or last line: output may have lost the other."""
    edges = list(_KEY_EDGE.finditer(text))
    for number, edge in enumerate(edges):
        if edge["edge"] == "END":
            start = edges[number - 1].end() if number else 0
            reach = edge.start()
            for first, last in reversed(_encoded(text, start, edge.start())):
                if reach - last > _KEY_GAP:
                    break
                reach = first
            if reach < edge.start():
                yield reach, edge.end()
        else:
            stop = edges[number + 1].start() if number + 1 < len(edges) else len(text)
            reach = edge.end()
            for first, last in _encoded(text, edge.end(), stop):
                if first - reach > _KEY_GAP:
                    break
                reach = last
            if reach > edge.end():
                yield edge.start(), reach


def _encoded(text: str, start: int, stop: int) -> list[Span]:
    runs = _BASE64.finditer(text, start, stop)
    return [run.span() for run in runs if len(run[0]) >= 60 or not is_wordy(run[0])]
