"""A topic's files, as `sync` writes them and as they are read straight from the store."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from wellworn.agents import goals
from wellworn.directory import layout, pages, printing
from wellworn.directory.printing import Printed
from wellworn.formats.file_names import Names
from wellworn.learn.skills.written import version_in_service
from wellworn.records import Fact, Record, Skill
from wellworn.store import directory as stored
from wellworn.store import records
from wellworn.store.transaction import Transaction


def by_topic(tx: Transaction, found: Mapping[int, Record]) -> dict[str, list[Record]]:
    """Records by `seq`, sorted into topics. Both come in the order in which they claim names."""
    marks = stored.marks(tx, [record.id for record in found.values()])
    places = {r.id: marks[r.id].ordinal if r.id in marks else seq for seq, r in found.items()}
    topics = defaultdict(list)
    for record in sorted(found.values(), key=lambda record: (places[record.id], record.id)):
        topics[pages.topic_of(record)].append(record)
    return dict(sorted(topics.items()))


class Printer:
    """Avoids the paths that are `taken`. `theirs` are the skills that have a file already."""

    def __init__(self, taken: Collection[str], theirs: Collection[str] = ()) -> None:
        self.names = Names(taken)
        self._skill_folders = Names(map(layout.parent, taken))
        self._theirs = theirs

    def files(self, tx: Transaction, topic: str, held: Sequence[Record]) -> Iterator[Printed]:
        """`held` are the topic's records, in order of arrival."""
        agents = {r.agent for r in held if r.agent and r.kind == "reflection"}
        aims = [goal for goal, is_founded in goals.discovered(tx, sorted(agents)) if is_founded]
        revised = (record for record in held if isinstance(record, Fact) and record.version > 1)
        earlier = [version for fact in revised for version in records.history(tx, fact)[:-1]]
        for sheet in pages.sheets(topic, held, aims, earlier):
            yield printing.sheet(self.names.claim(topic), topic, sheet)
        for name, skill in self.skill_names(topic, held):
            for version in records.history(tx, skill):
                if isinstance(version, Skill) and version.version == version_in_service(skill):
                    yield printing.skill(layout.skill_path(name), topic, version)

    def skill_names(self, topic: str, held: Iterable[Record]) -> Iterator[tuple[str, Skill]]:
        """The folder of each skill that has a version in service."""
        for skill in held:
            if (
                isinstance(skill, Skill)
                and skill.id not in self._theirs
                and version_in_service(skill)
            ):
                yield layout.file_name(self._skill_folders.claim(topic, "")), skill
