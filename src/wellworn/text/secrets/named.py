"""Finds a literal value that is given to a credential's name, in any common syntax."""

import re
import string
from collections.abc import Iterator

from wellworn.text.secrets.words import (
    CREDENTIAL_WORD,
    JUDGED_CHARS,
    STEMS,
    Span,
    Strength,
    is_generated,
    is_jumble,
    is_passphrase,
    is_random,
    is_secret,
    is_stand_in,
    is_word,
    is_wordy,
    names_a_credential,
    strength,
    word_set,
)

_NAME_CHARS = string.ascii_letters + string.digits + "_.-"
_NAME_END = re.compile(rf"(?:{STEMS})[a-z0-9_.-]*+")
_SPACED_KIND = re.compile(r"(?i)\b(?:api|access|secret|private|license|account|auth|signing) \Z")

_QUOTE = r"""(?:\\{0,3}["'`]|&quot;)"""
_GAP = r"[ \t]{0,64}+"
# A line break, then any indent, diff sign, line number or file name that starts the next line.
_BREAK = (
    r"(?:\r?\n|(?:\\r)?\\n)(?:[\w./-]{1,120}[:-]\d{1,7}[:-]|[\w./-]{1,120}\.\w{1,5}[:-](?=[ ]))?"
    r"[ \t>+-]{0,64}+(?:\d{1,7}(?:[\t→:|-]|\\t|[ ][ |]))?[ \t]{0,64}+"
)
_TYPE = r"[A-Za-z&*\[][\w.&*'\[\]<>?]{0,40}+(?:[ ]?[|,][ ]?[\w.\[\]<>]{1,20}+|[ ]str){0,2}"
# What joins a name to its value. After a `loose` link, prose or a list is as likely as a value.
_LINK = re.compile(
    rf"""
      (?P<pair>{_QUOTE}?(?:</\w{{1,12}}>|,|[ ]\{{)?(?:{_GAP}{_BREAK}|{_GAP})
        (?:<(?:value|string)>
          |{_QUOTE}?(?i:(?:parameter)?value|default){_QUOTE}?{_GAP}[:=]{_GAP}|--value[ =]))
    | (?P<element>"?(?:[ ]\w{{1,20}}="[^"<>]{{0,40}}"){{0,3}}>
        (?:<!\[CDATA\[)?(?=[^<\n]{{1,4096}}</))
    | (?P<part>"(?:\r?\n|\\r\\n){{2}}(?=[^\s\\]{{1,200}}+(?:\r?\n|\\r\\n)--))
    | (?P<doubled>=(?=[=~]\S{{7}}))
    | (?P<block>:[ ][|>][+-]?{_BREAK})
    | (?P<typed>(?:\??:[ ]?{_TYPE}[ ]|:[ ]?[a-z]{{3,6}}|[ ](?:string|\[\]byte)[ ]|\[\d*\][ ]?)
        =[ ]?(?={_QUOTE}|\w{{1,20}}[("']))
    | {_QUOTE}?\]?{_GAP}(?P<sign>:=|=>|\?=|:-(?=[^\s}}]{{1,200}}\}})|=(?![=~])|:(?!:)|：|%3[dD])
        {_GAP}(?:!!str[ ])?(?:\(?{_BREAK}(?={_QUOTE}[^\s"']{{16,200}}+{_QUOTE}(?!:)))?
    | (?P<loose>{_QUOTE},(?:{_BREAK}|[ ])?(?={_QUOTE})|\((?={_QUOTE})
        |{_QUOTE}?[\])]?[ ](?:\|\||\?\?|or|===?)[ ](?={_QUOTE})
        |(?:[ ](?:for|of|to|on)(?:[ ][\w.'@-]{{1,24}}){{1,3}}?)?
          (?:[ ](?:is|was|has[ ]been)(?:[ ]now|[ ]set[ ]to)?:?|:)[ ]
        |(?:[ ]\w{{1,12}}){{1,3}}?[ ](?:is|was)[ ](?={_QUOTE})
        |[ ]to[ ]|[*`]{{1,2}}:[ ]|{_GAP}[|│]{_GAP})
    | (?P<space>[ \t]{{1,64}}+)
    """,
    re.VERBOSE,
)
_QUOTED = re.compile(
    r"""
    (?:\*\*[ ])?
    (?:\[[ ]?
      |(?:new[ ])?(?:\[\]byte|(?:\w+\.)?Secret\w{0,8}|Some|String(?:::from)?|Buffer\.from)\(
      |[\w.]{1,30}\(default=)?
    [bruL@]?
    (?: (?P<escaped>\\{1,3}["']|&quot;|"{3}|'{3})(?P<a>[^\n]+?)(?P=escaped)
      | (?P<quote>["'`])(?P<b>(?>(?:[^"'`\\\n]++|(?!(?P=quote))["'`]|\\.)*))
        (?P<closed>(?P=quote))?
      | [“‘](?P<c>[^“‘”’\n]++)[”’] )
    """,
    re.VERBOSE,
)
# Passwords hold any punctuation, so a value ends only where something else plainly starts.
_BARE = re.compile(
    r"""
    (?:\*\*[ ])?
    (?P<value>(?>(?:
        [^\s"'`\\，。;&,<\]]++ | ["'`](?=\w) | \\(?![nrt"'\\\s]) | <(?!/) | \](?!\]>)
      | (?!&amp;|&quot;|&&[a-z]{2}|,\\?["'])[;&,]
        (?![A-Za-z][a-z_]{1,24}(?:\.[a-z]{2,24}){0,3}(?:[ ]?[A-Z][A-Za-z]{1,12}){0,3}[=:][^=\s])
    )+))
    """,
    re.VERBOSE,
)
_UNSPACED = re.compile(r"""[^\s"'`\\<>]{8,128}+(?=\s|\\[rn]|\\?["'](?!\w)|\Z)""")
_OTHER_SETTING = re.compile(r"[;&,][A-Za-z][a-z_.]{2,24}[A-Za-z]{0,24}[=:]|\[redacted")
_TRAILING = ".,;:)]}"
_IDENTIFIER = r"[A-Za-z_$][\w$]*+"
_EXPRESSION = re.compile(
    rf"[*&!(\[{{<@:+-]{{0,3}}(?P<head>{_IDENTIFIER})"
    r"(?:[(\[<]|(?:[?!]?\.|->|::)[A-Za-z_#$]|[,;)\]}:=|?]|\Z)"
)
_WORDS_TO_END = re.compile(r"""[A-Za-z \d]{12,200}+(?=[\r\n]|\\[rn]|\\?["'](?![\w$-])|\Z)""")
# How words end that say something about a password: expired, invalid, unavailable.
_DESCRIBING = re.compile(
    r"(?:ed|ing|ble|ive|[ai][lcd]|[ae]n(?:t|ce)|ous|ly|less|ful|[ao]ry|ure|ect|ate|ion|[eo]ng|en"
    r"|ere|ise|own|que|lex|[^s]s|mple|ete|set|ult|ty|(?:ng|k|t)er|ugh)\Z"
)
# Before "password is", these make it a particular one: my, the wifi, sudo.
_WHOSE = re.compile(
    r"(?i)\b(?:my|our|his|her|their)\b"
    r"|\b(?!(?:an?|the|if|no|when|and|or|that|each|any|forgot|reset|change) )\w+ \Z"
)
_COMMON_WORDS = word_set(
    "value values result config option options params settings response request string buffer"
    " callable function encoded decoded hashed argument parameter prompt missing invalid incorrect"
    " expired failed denied stdin requires required cannot should instead"
    " lowercase uppercase plaintext cleartext"
)

# An item of a list that gives its value before its name.
_REVERSED_PAIR = re.compile(
    r"""(?:- |\{"?)value"?: ?["']?(?P<value>[^\s"']{1,512}+)["']?,?"""
    rf"""(?:{_BREAK}| ?)"?name"?: ?["']?(?P<name>[\w.-]{{1,64}})"""
)


def find(text: str, lowered: str) -> Iterator[Span]:
    for pair in _REVERSED_PAIR.finditer(text) if "value" in lowered else ():
        if is_secret(pair["name"], pair["value"]):
            yield pair.span("value")
    place = 0
    while hit := _NAME_END.search(lowered, place):
        place = hit.end()
        window = text[max(0, place - 64) : place]
        name = window[len(window.rstrip(_NAME_CHARS)) :]
        start = place - len(name)
        if name.lower() in ("key", "token") and (kind := _SPACED_KIND.search(window[: -len(name)])):
            name = kind[0] + name
        if name.endswith(".") or not strength(name) or not (link := _LINK.match(text, place)):
            continue
        line = text[max(0, start - JUDGED_CHARS) : start].rpartition("\n")[2]
        if span := _value(text, name, line, link):
            yield span
            place = span[1]


def _value(text: str, name: str, line: str, link: re.Match[str]) -> Span | None:
    """The secret after a link, if there is one. `line` is what comes before the name."""
    start = link.end()
    if link["element"]:
        stop = text.index("<", start)
        value = text[start:stop].removesuffix("]]>")
        is_tag = line.endswith(("<", ":", '="'))
        return (start, start + len(value)) if is_tag and is_secret(name, value) else None
    if quoted := _QUOTED.match(text, start):
        return _quoted(name, line, link, quoted)
    if strength(name) == Strength.STRONG and (whole_value := _setting(text, name, line, link)):
        return whole_value
    if link["doubled"]:
        return None
    if not (bare := _BARE.match(text, start, start + JUDGED_CHARS)):
        return None
    start, value = bare.start("value"), bare["value"]
    if line.endswith("${") and strength(name) == Strength.STRONG:  # A shell variable's default.
        default = value.partition("}")[0]
        if link["sign"] in (":=", ":-") and _is_chosen(default):
            return start, start + len(default)
    in_query = line.endswith(("?", "&", "&amp;")) and link[0] == "="
    after = text[bare.end() : bare.end() + 40]
    if not _is_bare_secret(name, value.partition("&")[0] if in_query else value, line, link, after):
        return None
    if whole := _BARE.match(text, start):
        value = whole[0].partition("&")[0] if in_query else whole[0]
    stop = start + len(value.rstrip(_TRAILING))
    return (start, stop) if stop > start else None


def _setting(text: str, name: str, line: str, link: re.Match[str]) -> Span | None:
    """A password that would otherwise be cut short at a space or a sign, or be taken for code."""
    if not (link["sign"] or link["doubled"]):
        return None
    words = _WORDS_TO_END.match(text, link.end())
    if words and is_passphrase(words[0]) and not re.search(r"[A-Za-z] \Z", line):
        return words.span()
    run = _UNSPACED.match(text, link.end())
    if not run or not is_jumble(run[0]) or _OTHER_SETTING.search(run[0]):
        return None
    is_code = _is_code(run[0], False) and not name.isupper() and re.search(r"[(\[.]", run[0])
    if is_code or re.match(r"\$[{(]|\$[A-Z_]{3}|[~.]*/[a-z]|\w{2,12}://", run[0]):
        return None
    return run.start(), run.start() + len(run[0].rstrip(_TRAILING))


def _quoted(name: str, line: str, link: re.Match[str], quoted: re.Match[str]) -> Span | None:
    group = next(group for group in "abc" if quoted[group] is not None)
    value = quoted[group][:JUDGED_CHARS]
    if quote := quoted["quote"]:
        # In `input("Password: ")`, the quote closes a string that began before the name.
        may_close = (line + link[0]).count(quote) % 2 == 1
        if may_close and not (quoted["closed"] and value[:1].isalnum()):
            return None
        if not quoted["closed"] and (" " in value or is_wordy(value)):
            return None
    if link["loose"] or link["space"]:
        is_stated = link[0].endswith((" is ", " was ")) or name.isupper() or name.startswith("-")
        if strength(name) < Strength.STRONG:
            if not is_generated(value) and not (name.isupper() and is_jumble(value)):
                return None
        elif ("," in link[0] or not is_stated) and (is_wordy(value) or " " in value):
            # A setter, a default or a directive takes a password. A comparison takes any word.
            is_given = bool(re.search(r"(?i)pass\w*\Z|_secret\Z", name)) and "=" not in link[0]
            if "," in link[0]:
                is_given &= bool(re.search(r"(?i)(?:put|set|add|env|define)\w*\(.\Z", line))
            else:
                is_given = is_given and (name[1:] != name[1:].lower() or link[0] == "(")
            if not (is_given and _is_chosen(value)):
                return None
    elif link["sign"] == ":" and line.rstrip("\"'").endswith(("? ", "case ")):
        return None
    if re.fullmatch(r"[A-Z]+(?:_[A-Z]+)+", value):  # The name of a variable or a constant.
        return None
    return quoted.span(group) if is_secret(name, value) else None


def _is_bare_secret(name: str, whole: str, line: str, link: re.Match[str], after: str) -> bool:
    """Without quotes, a value could be a variable, a type or the next word of a sentence."""
    value = whole.rstrip(_TRAILING)
    if len(value) < 3 or re.match(
        r"\d+<<|![01]\b[,;})]|\[(?:\d+,|f?['\"])", whole
    ):  # A bit flag, minified code or a list.
        return False
    if is_stand_in(whole) or is_stand_in(value):
        return False
    is_strong = strength(name) == Strength.STRONG
    # An environment variable, or a part of a connection string.
    is_environment = link[0] == "=" and (
        line.endswith(";") or (name.isupper() and not line.endswith(("(", ", ")))
    )
    is_flag = name.startswith("-") and not line[-1:].isalnum() and bool(link["space"])
    if _is_code(whole, is_environment) and not (is_flag and is_generated(value)):
        return False
    if is_environment and is_strong and whole[-1] not in ",)":
        return not re.fullmatch(r"[A-Z]+(?:_[A-Z]+)*|pass(?:word)?|secret|token", value)
    if not is_secret(name, value):
        return False
    # A test runner's verdict, or one part of an identifier such as `arn:aws:secret:name`.
    if link["sign"] == ":" and (name == "PASS" or (link[0] == ":" and line.endswith(":"))):
        return value.isalnum() and is_generated(value) and not value.startswith("Test")
    ends_line = bool(re.match(r"""[ \t]*(?:[\r\n]|\\[nr]|\Z| #)""", after))
    if link["space"] and not is_flag:
        is_directive = not line.strip() and name.endswith(("pass", "pw"))
        is_told = name == "password" and line.endswith((", ", " with ")) and not _describes(value)
        is_entry = _is_chosen(value) if is_wordy(value) else len(value) >= 6
        is_entry = is_entry and (is_directive or is_told or not is_wordy(value))
        is_entry = is_entry and ends_line and is_strong
        is_plain = not re.search(r"\.[a-z]{2}|/[a-z]{3,}/|\A[a-z_]+=|\A[(\[]|\A[\d.-]+\Z", value)
        return is_plain and (is_entry or is_generated(value))
    if is_flag and value.startswith("-") and not is_random(value):
        return False
    if value.replace(".", "").lstrip("-").isdigit() or re.fullmatch(
        r"0[xX][\da-fA-F]{1,16}", value
    ):
        is_assigned = whole == value and (ends_line or is_flag or link[0] == "=")
        return len(value) >= 4 and (is_assigned or bool(link["loose"]))
    if not is_wordy(value):
        return len(value) >= 4
    if link[0] == " is " and name.lower().endswith("password") and _is_chosen(value):
        is_told = bool(_WHOSE.search(line[-24:])) and not _describes(value)
        return is_told and (ends_line or whole != value)
    is_typed = link["sign"] == ":" and not name.isupper()  # `password: Hashed` gives a type.
    word = value if is_typed else value[0].lower() + value[1:]
    if link["loose"] or whole != value or not _could_be_password(word):
        return False
    return (
        is_flag or link[0] == "=" or bool(link["pair"]) or (ends_line and _is_setting(line, link))
    )


def _is_code(value: str, is_environment: bool) -> bool:
    """Whether it starts as a call, an index, an attribute or a variable would."""
    if not (found := _EXPRESSION.match(value)):
        return False
    head, rest = found["head"], value[found.end("head") :]
    if not rest.strip(_TRAILING):
        if "_" in head.strip("_") and head.islower() and CREDENTIAL_WORD.search(head):
            return not is_environment and not re.search(r"\d{3}", head)
        is_variable = "_" in head or value != head + rest or names_a_credential(head)
        return is_variable and not is_environment and is_wordy(re.sub(r"\d\Z", "", head))
    if is_environment and rest[0] not in "([.":
        return False
    if CREDENTIAL_WORD.search(value) or re.match(r"[a-z_]{4,}[.(\[]", value):
        return True
    # `Tiger.2024` is no attribute, and in a jumble of characters a bracket is no call.
    return not is_random(value) or not re.search(r"\d[A-Za-z]|[A-Za-z]\d|[@#%^~]", value)


def _could_be_password(words: str) -> bool:
    """`swordfish` and `correct-horse` could; `SecretStr`, `pw` and `PASSWORD` are code."""
    is_plain = re.fullmatch(r"[^\W_A-Z]{6,}[!?]*|[A-Za-z]+(?:-[A-Za-z]+)+", words)
    return bool(is_plain) and words.lower() not in _COMMON_WORDS


def _is_chosen(value: str) -> bool:
    """Whether plain letters are likelier a password than a word about one."""
    is_plain = bool(re.fullmatch("[a-z]{8,}", value)) and _could_be_password(value)
    return is_passphrase(value) or (is_plain and not CREDENTIAL_WORD.search(value))


def _describes(word: str) -> bool:
    return len(word) < 15 and is_word(word) and bool(_DESCRIBING.search(word))


def _is_setting(line: str, link: re.Match[str]) -> bool:
    """Whether the name opens its line, as in YAML or INI. An indented `a = b` is code."""
    line = line.rpartition("\\n")[2]
    if link["sign"] == "=":
        return not line.strip("+-")
    is_label = link.string[max(0, link.start() - 8) : link.start()].lower() == "password"
    return is_label or not re.search(r"[A-Za-z] \Z", line)
