"""What importing a chat needs beyond storing it: who the user is, and what earlier imports hold."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace

from wellworn.api.results import Entry
from wellworn.engine.scope import Scope
from wellworn.errors import InvalidInput
from wellworn.facts.filing import name_the_user
from wellworn.facts.rules.book import is_user
from wellworn.formats.imports.items import Found, Item, Sender, keyword
from wellworn.records import IS_USER, PARTICIPANT, Message, StoredMessage
from wellworn.store import records
from wellworn.write.notes import IN_SERVICE, set_statuses

_NAMES_SHOWN = 8
_APPS, _ANY_APP = ("whatsapp", "telegram", "slack"), "chat"


class Voices:
    """Tells the user's messages from other people's, in one import.

    The caller's word comes first, then the export's, then the names that the scope knows the user
    by. Everyone else is a participant, even the only speaker of a chat.
    """

    def __init__(self, me: str | None = None, is_split: bool = False) -> None:
        """`is_split` if each row goes to a scope that one of its fields names."""
        self._me, self._is_split = me, is_split
        self._heard: Counter[str] = Counter()
        self._apps_with_me: set[str] = set()
        self._is_known: dict[tuple[str, str], bool] = {}
        self._named: set[tuple[str, str]] = set()
        self._speakers: dict[str, Counter[str]] = defaultdict(Counter)
        self._apps_with_user: set[str] = set()

    def overheard(self, items: Iterable[Item]) -> Iterator[Item]:
        """Passes the first reading through, and notes who speaks."""
        for item in items:
            if self._me and isinstance(item, Found) and (sender := _sender(item)):
                self._heard[sender.names[0]] += 1
                if self._is_me(sender):
                    self._apps_with_me.add(_app(item))
            yield item

    def check(self) -> None:
        if self._me and self._heard and not self._apps_with_me:
            raise InvalidInput(
                f"Nobody in it is called {self._me!r:.80}. Nothing was stored. "
                f"Pass one of these as me: {_listed(self._heard)}."
            )

    def with_role(self, scope: Scope, item: Found) -> Found:
        """Also tells the scope the user's name, before their words are stored under it."""
        if (sender := _sender(item)) is None or not isinstance(item.content, Message):
            return item
        name = sender.names[0]
        # A table's speakers keep the role that it gives them, as do each scope's in a split table.
        if item.sender is None or (self._is_split and _app(item) == _ANY_APP):
            if self._is_me(sender):
                self._name(scope, name)
            return item
        if sender.is_owner is not False:
            self._speakers[_app(item)][name] += 1
        if not self._is_the_user(scope, sender, _app(item)):
            return replace(item, content=replace(item.content, role=PARTICIPANT))
        self._name(scope, name)
        self._apps_with_user.add(_app(item))
        metadata = {**(item.content.metadata or {}), IS_USER: True}
        return replace(item, content=replace(item.content, role="user", metadata=metadata))

    def warnings(self) -> Iterator[str]:
        for app, names in self._speakers.items():
            if app not in self._apps_with_user:
                yield (
                    f"Nobody in the {app} export is known to be the user, so it gave them no "
                    "facts or rules. To say who is, import it again with me='NAME' (--me NAME): "
                    f"{_listed(names)}."
                )

    def _is_the_user(self, scope: Scope, sender: Sender, app: str) -> bool:
        if self._is_split:
            return scope.name in sender.names
        if app in self._apps_with_me:
            return self._is_me(sender)
        return self._knows(scope, sender.names[0]) if sender.is_owner is None else sender.is_owner

    def _is_me(self, sender: Sender) -> bool:
        return bool(self._me) and keyword(self._me).lstrip("@") in map(keyword, sender.names)

    def _knows(self, scope: Scope, name: str) -> bool:
        if (scope.name, name) not in self._is_known:
            with scope.read() as tx:
                self._is_known[scope.name, name] = is_user(tx, name)
        return self._is_known[scope.name, name]

    def _name(self, scope: Scope, name: str) -> None:
        if (scope.name, name) not in self._named:
            self._named.add((scope.name, name))
            if not self._knows(scope, name):
                name_the_user(scope, name)


def _sender(item: Found) -> Sender | None:
    content = item.content
    if isinstance(content, Message) and content.speaker and content.role in (None, "user"):
        return item.sender or Sender((content.speaker,))
    return None


def _app(item: Found) -> str:
    source = (item.content.metadata or {}).get("source")
    return str(source) if item.sender and source in _APPS else _ANY_APP


def _listed(names: Counter[str]) -> str:
    shown = [f"{name:.60}" for name, _ in names.most_common(_NAMES_SHOWN)]
    return ", ".join(shown) + (" and others" if len(names) > len(shown) else "")


# What earlier imports stored


def give_keys(scope: Scope, keys: Mapping[str, str]) -> None:
    """Takes keys by id. What is next stored under one becomes that record's new version."""
    if keys:
        with scope.write() as w:
            for record in records.by_id(w.tx, keys).values():
                if record.key is None and not records.keyed(w.tx, keys[record.id]):
                    w.amend(replace(record, key=keys[record.id]))


def withdraw(scope: Scope, keys: Collection[str], misread: Collection[str]) -> list[Entry]:
    """Retires messages by key, and misread ones by id, so that their facts and rules go too."""
    with scope.read() as tx:
        held = [record for key in sorted(keys) if (record := records.by_key(tx, key))]
        held += records.by_id(tx, misread).values()
    ids = [r.id for r in held if isinstance(r, StoredMessage) and r.status in IN_SERVICE]
    if ids:
        with scope.write() as w:
            set_statuses(w, [(record, "retired") for record in records.by_id(w.tx, ids).values()])
    return [Entry("revised", id_, "this import replaces it") for id_ in ids]
