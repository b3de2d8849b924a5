"""WhatsApp's "Export chat": a text file, written in the phone's language and date format.

Android writes `21/05/2024, 09:01 - Nora: Hello`, and iOS `[21/05/2024, 09:01:10] Nora: Hello`.
"""

import re
from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, time
from functools import partial
from itertools import islice, pairwise
from typing import NamedTuple

from wellworn.base.checks import MAX_TEXT_CHARS
from wellworn.errors import InvalidInput
from wellworn.formats.chat import ROLES
from wellworn.formats.imports import documents
from wellworn.formats.imports.items import (
    NO_TEXT,
    NOTICE,
    AmbiguousDates,
    Found,
    Item,
    Sender,
    Skipped,
    Withdrawn,
    fingerprint,
    keyword,
    label,
    quoted,
)
from wellworn.formats.imports.sources import Source
from wellworn.records import Message

_DIRECTION_MARKS = "\u200e\u200f\u061c\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069\ufeff"
#: In every language, iOS puts this before its own words, and before a line with a photo or a file.
_MARK = "\u200e"
_INVISIBLE = re.compile(f"[{_DIRECTION_MARKS}]")
_STAMP = re.compile(
    r"""\ *(?P<bracket>\[)?
    (?P<first>\d{1,4})(?P<separator>[./-])\ ?(?P<second>\d\d?)[./-]\ ?(?P<third>\d{1,4})
    (?:\ ?г)?\.?[,،]?\s+(?:(?:klo|kl\.?|à|às|um|om)\s)?
    (?:(?P<before>[^\W\d]{1,6})\s?)?
    (?P<hour>\d\d?)[:.](?P<minute>\d\d)(?:[:.](?P<seconds>\d\d))?
    (?:\s?(?P<after>[^\W\d](?:[^\W\d]|[.\s]){0,17}?))?
    (?(bracket)\]|(?:\s[-–]|(?(seconds):|(?!))))(?:\s|$)""",
    re.VERBOSE,
)
# Messages that were copied from a chat and pasted into another have a stamp without a year.
_PASTED = re.compile(r"^\[\d\d?[./:-]\d[^\]\n]{4,30}\] [^:\n]{1,80}: |\A\[Forwarded\]", re.M)
_SPEAKER = re.compile(r"([^\n]{1,100}?):(?:\s|$|(?=\W))")
_QUOTATION_MARK = re.compile('["“”„«»]')

_PERIODS = {
    "am": "am fm vorm morgens früh inthemorning damanhã damadrugada delamañana delamadrugada "
    "öö πμ ص sa 上午 早上 清晨 凌晨 午前 오전 새벽",
    "pm": "pm em nachm abends intheafternoon intheevening datarde delatarde ös μμ م ch "
    "下午 傍晚 午後 오후 저녁",
    "noon": "noon mittags meiodia delmediodía 中午",
    "night": "atnight midnight nachts danoite meianoite delanoche 晚上 午夜 밤",
}
_PERIOD_OF = {word: period for period, words in _PERIODS.items() for word in words.split()}
_YEARS = range(2009, 2060)
_BUDDHIST_ERA = 543

_TITLE = re.compile(
    r"(?:\w+ ){0,2}WhatsApp(?:[ -]chat\w*)? (?:\w{1,4}|-) (.+?)(?: ?\(\d+\))?(?:\.txt|\.zip)?",
    re.IGNORECASE,
)
_NOT_PEOPLE = {*ROLES, "debug", "info", "warn", "warning", "error", "fatal", "critical", "trace"}
_ATTACHMENT = re.compile(
    r"<\s?[^\W\d][^<>:\n]{1,30}: [^<>\n]+\.\w{2,5}\s?>"
    r"|\A(?:[A-Z]{3}-\d{8}-WA\d+|\u200e[^\n]{1,200})\.\w{2,5} \([^()\n]{4,40}\)$"
    r"|\A[^\n]{1,200}\.\w{2,5} \(file attached\)$",
    re.MULTILINE,
)
_PLACEHOLDER = re.compile(
    r"""\A<(?:[^\W\d][^<>\n]{0,40}\ [^<>\n]{1,40}|[^\x00-\x7f]{2,20})>$
    |\A(?:null|(?:image|video|audio|sticker|GIF|document)\ omitted|live\ location\ shared
      |Missed\ (?:voice|video)\ call|Waiting\ for\ this\ message|This\ message\ was\ deleted
      |You\ deleted\ this\ message|Diese\ Nachricht\ wurde\ gelöscht|Live-Standort\ wird\ geteilt
      |Du\ hast\ diese\ Nachricht\ gelöscht|Se\ eliminó\ este\ mensaje|Eliminaste\ este\ mensaje
      |Ce\ message\ a\ été\ supprimé|Vous\ avez\ supprimé\ ce\ message|Mensagem\ apagada
      |Questo\ messaggio\ è\ stato\ eliminato|Hai\ eliminato\ questo\ messaggio
      |Dit\ bericht\ is\ verwijderd|Данное\ сообщение\ удалено)\.?\Z
    |\ ?<[^<>\n]{0,30}(?i:edit|bearbeitet|modifi|bewerkt|изменен)[^<>\n]{0,30}>\Z""",
    re.VERBOSE | re.MULTILINE,
)
_SHORT_REPLY_CHARS = 24


class _Stamp(NamedTuple):
    """As written. Which of the date's numbers is the day is decided for the whole file."""

    date: tuple[str, str, str]
    separator: str
    clock: time
    is_bracketed: bool


@dataclass
class _Entry:
    line: int
    stamp: _Stamp
    lines: list[str]
    """What follows the stamp, and the lines that continue it."""
    is_marked: bool


def recognises(source: Source, head: str) -> bool:
    """Logs and typed-out conversations have such lines too, so the speakers must be people."""
    lines = [_visible(line) for line in head.split("\n") if line.strip()]
    stamps = [stamp for line in lines if (stamp := _STAMP.match(line))]
    is_named_so = bool(re.search(r"whatsapp|\b_chat\b", source.name, re.IGNORECASE))
    opens_with_one = any(map(_STAMP.match, lines[: 20 if is_named_so else 3]))
    if source.suffix not in ("", ".txt", ".text") or not opens_with_one:
        return False
    if is_named_so or re.search("\u200e|WhatsApp|<Media omitted>", head):
        return True
    said = [keyword(who[1]) for s in stamps if (who := _SPEAKER.match(s.string, s.end()))]
    is_iso = len(stamps[0]["first"]) == 4 and stamps[0]["separator"] == "-"
    return not is_iso and 3 * len(said) >= len(stamps) and _NOT_PEOPLE.isdisjoint(said)


def read(source: Source) -> Iterator[Item]:
    entries = _entries(source)
    if not entries:
        raise InvalidInput("no line starts with a date and a time, as in a WhatsApp export")
    order, title = _date_order(source, entries), _title(source)
    said = [_speaker_and_text(entry) for entry in entries]
    owner = _owner({speaker for speaker, text in said if speaker and text}, title)
    earlier = _EarlierImport(source)
    yield from earlier.documents
    if "".join(source.head().split("\n")[: entries[0].line - 1]).strip():
        yield Skipped(f"{source.name}:1", "it stands before the first line with a date and a time")
    seen: Counter[str] = Counter()
    sessions: dict[date, str] = {}
    previous = ""
    for entry, (speaker, text) in zip(entries, said, strict=True):
        origin, day = f"{source.name}:{entry.line}", _date(entry.stamp, order)
        if day is None:
            yield Skipped(origin, "its date cannot be read")
            continue
        at = datetime.combine(day, entry.stamp.clock).isoformat()
        formerly = earlier.take(at, speaker or "")
        if not (speaker and text):
            yield Skipped(origin, NO_TEXT if speaker else NOTICE)
            continue
        # The export has no ids, and names change with the address book. So a message is known by
        # its time and words, and an "ok", which many chats may hold, also by the one before it.
        own = f"{day.year} {sorted((day.day, day.month))} {entry.stamp.clock:%H:%M} {text}"
        id_ = fingerprint(own + (previous or speaker) if len(text) < _SHORT_REPLY_CHARS else own)
        previous = own
        seen[id_] += 1
        message = Message(
            text,
            speaker=speaker,
            at=at,
            key=f"whatsapp:{day.year}:{id_}:{seen[id_]}",
            metadata={"source": "whatsapp"} | ({"title": title} if title else {}),
        )
        yield Found(
            origin,
            message,
            {"speaker": speaker},
            made_up={"session": sessions.setdefault(day, f"whatsapp:{day}:{id_}")},
            sender=Sender((speaker,), is_owner=None if owner is None else speaker == owner),
            formerly=formerly,
        )


def _visible(text: str) -> str:
    return _INVISIBLE.sub("", text)


def _entries(source: Source) -> list[_Entry]:
    entries: list[_Entry] = []
    with source.text() as text:
        for number, line in enumerate(iter(partial(text.readline, MAX_TEXT_CHARS), ""), start=1):
            found = _STAMP.match(_visible(line[:100]))
            # A stamp in the other phone's style is inside a message.
            if found and (not entries or entries[0].stamp.is_bracketed == bool(found["bracket"])):
                visible = (n for n, each in enumerate(line) if each not in _DIRECTION_MARKS)
                start = next(islice(visible, found.end() - 1, None)) + 1
                stamp = _stamp(found, number)
                entries.append(_Entry(number, stamp, [line[start:]], line[0] == _MARK))
            elif entries:
                entries[-1].lines.append(line)
    return entries


# Times and dates


def _stamp(found: re.Match[str], line: int) -> _Stamp:
    hour, word = int(found["hour"]), re.sub(r"\W", "", found["before"] or found["after"] or "")
    period = _PERIOD_OF.get(word.lower())
    if hour <= 12 and period:
        is_late = {"am": False, "pm": True, "noon": True, "night": 6 <= hour < 12}[period]
        hour = hour if (period, hour) == ("noon", 11) else hour % 12 + 12 * is_late
    try:
        if word and not period and word.lower() not in ("h", "uhr", "ч", "น"):
            raise ValueError(word)
        clock = time(hour, int(found["minute"]), int(found["seconds"] or 0))
    except ValueError:
        raise InvalidInput(
            f"the time in line {line}, {found[0].strip()!r}, cannot be read; "
            "set the phone to a 24-hour clock and export the chat again"
        ) from None
    numbers = found["first"], found["second"], found["third"]
    return _Stamp(numbers, found["separator"], clock, bool(found["bracket"]))


def _date(stamp: _Stamp, order: str) -> date | None:
    written = dict(zip(order, stamp.date, strict=True))
    year = int(written["y"]) + (2000 if len(written["y"]) == 2 else 0)
    year -= _BUDDHIST_ERA if year - _BUDDHIST_ERA in _YEARS else 0
    with suppress(ValueError):
        return date(year, int(written["m"]), int(written["d"])) if year in _YEARS else None
    return None


def _date_order(source: Source, entries: Sequence[_Entry]) -> str:
    """The order in which the most dates are possible, and in which the chat runs forwards."""
    stamps = list({entry.stamp.date: entry.stamp for entry in entries}.values())
    read = {order: [_date(stamp, order) for stamp in stamps] for order in ("dmy", "mdy", "ymd")}
    fewest = min(days.count(None) for days in read.values())
    if 2 * fewest > len(stamps):
        raise InvalidInput(
            f"its dates, such as {_written(stamps[0])}, cannot be read; "
            "set the phone to the Gregorian calendar and export the chat again"
        )
    possible = {
        o: list(filter(None, days)) for o, days in read.items() if days.count(None) == fewest
    }
    if source.date_order in possible:
        return source.date_order
    backwards = {o: sum(b < a for a, b in pairwise(days)) for o, days in possible.items()}
    if "ymd" in possible and backwards["ymd"] < min(backwards.get(o, 1e9) for o in ("dmy", "mdy")):
        return "ymd"
    if "dmy" not in possible or "mdy" not in possible:
        return next(iter(possible))
    if stamps[0].separator == "." or possible["dmy"] == possible["mdy"]:
        return "dmy"
    if (backwards["dmy"] == 0) != (backwards["mdy"] == 0):
        return "dmy" if backwards["dmy"] == 0 else "mdy"
    unclear = next(e for e in entries if _date(e.stamp, "dmy") != _date(e.stamp, "mdy"))
    raise AmbiguousDates(f"line {unclear.line}", _written(unclear.stamp))


def _written(stamp: _Stamp) -> str:
    return stamp.separator.join(stamp.date)


# Who said what


def _speaker_and_text(entry: _Entry) -> tuple[str | None, str]:
    """A notice has no speaker, and a photo without a caption has no text."""
    body = "".join(entry.lines).rstrip()
    who = _SPEAKER.match(body)
    # The colon of a notice may be inside a group's name: Nora created group "Trip: May".
    if not who or len(_QUOTATION_MARK.findall(who[1])) % 2:
        return None, ""
    speaker = label(" ".join(_visible(who[1]).lstrip("~").split()))
    text = _ATTACHMENT.sub("", body[who.end() :])
    if entry.stamp.is_bracketed:
        own, _, apps = text.partition(_MARK)
        is_a_poll_or_place = "\n" in apps or "://" in apps
        if (entry.is_marked or not own.strip()) and not is_a_poll_or_place:
            text = own.rstrip(" •")
    text = _PLACEHOLDER.sub("", _visible(text).strip()).strip()
    if pasted := _PASTED.search(text):
        text = text[: pasted.start()] + quoted(text[pasted.start() :])
    return speaker, text


def _title(source: Source) -> str | None:
    """The chat's name, from that of the file, or of the zip or folder that holds it."""
    path = source.full_path
    titles = (_TITLE.fullmatch(_visible(name)) for name in (path.name, path.parent.name))
    return next((label(title[1]) for title in titles if title), None)


def _owner(speakers: set[str], title: str | None) -> str | None:
    """A chat between two people is named after the other one."""
    if "You" in speakers:
        return "You"
    return (speakers - {title}).pop() if len(speakers) == 2 and title in speakers else None


class _EarlierImport:
    """What the file became before it had a reader: one document, or messages without keys."""

    def __init__(self, source: Source) -> None:
        self.documents: list[Item] = []
        self._messages: dict[tuple[str, str], deque[Found]] = defaultdict(deque)
        with suppress(InvalidInput, AmbiguousDates):
            for item in documents.read(source):
                if not (isinstance(item, Found) and isinstance(item.content, Message)):
                    continue
                if key := item.made_up.get("key"):
                    self.documents.append(Withdrawn(source.name, key, whole_file=item))
                else:
                    self._messages[item.content.at, item.content.speaker or ""].append(item)

    def take(self, at: str, speaker: str) -> tuple[Found, ...]:
        waiting = self._messages.get((at, speaker))
        return (waiting.popleft(),) if waiting else ()
