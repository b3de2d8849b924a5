"""What is served while a skill's next version awaits approval, and what an erasure leaves of it."""

import random
import threading

import pytest

from tests.support.command import run
from tests.support.work import learned_skill, pending_revision, record_refunds, revise, served_text
from wellworn import Conflict, InvalidInput, Memory


def test_approval_names_a_version(memory):
    memory.configure(skill_approval=True)
    read = learned_skill(memory)
    revise(memory, "notify")
    for change in (
        {"status": "active"},
        {"status": "rejected"},
        {"text": "1. x"},
        {"pinned": True},
    ):
        with pytest.raises(Conflict, match=r"version 1 .* now at version 2"):
            memory.update(read.id, if_version=read.version, **change)
    assert (served_text(memory), memory.get(read.id).version) == (None, 2)
    memory.update(read.id, status="active", if_version=2)
    assert "notify" in served_text(memory)


def test_of_two_reviewers_who_read_one_version_only_one_changes_it(memory):
    (id_,) = memory.remember("Ana lives in Oslo").ids
    start, done = threading.Barrier(4), []

    def correct(number):
        start.wait()
        try:
            done.append(memory.update(id_, text=f"Ana lives at number {number}", if_version=1))
        except Conflict:
            return

    threads = [threading.Thread(target=correct, args=[number]) for number in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert memory.history(id_)[1:] == done
    assert len(done) == 1


def test_a_rejected_revision_is_not_proposed_again(memory):
    first, second = pending_revision(memory)
    assert memory.update(first.id, status="rejected", if_version=2).status == "active"
    assert [version.status for version in memory.history(first.id)][1] == "rejected"
    with pytest.raises(InvalidInput, match="does not await approval"):
        memory.update(first.id, status="rejected")
    assert not revise(memory, "notify").of("revised")
    assert revise(memory, "archive").of("revised")
    memory.update(first.id, status="active")
    memory.erase(id=second.sources[-1])
    revise(memory, "notify")
    assert [v.status for v in memory.history(first.id) if "notify" in v.text] == ["rejected"]


@pytest.mark.sqlite_only
def test_a_rejected_first_version_is_neither_served_nor_learned_again(memory):
    memory.configure(skill_approval=True)
    skill = memory.update(learned_skill(memory).id, status="rejected")
    record_refunds(memory, range(3001, 3005))
    memory.sleep()
    assert [(s.id, s.status) for s in memory.records("skill")] == [(skill.id, "retired")]
    assert memory.update(skill.id, status="active").status == "pending"
    assert served_text(memory) is None


@pytest.mark.sqlite_only
def test_the_past_holds_no_version_that_was_never_approved(memory, clock):
    first, _ = pending_revision(memory)
    clock.advance(days=2)
    revise(memory, "archive")
    memory.update(first.id, status="active")
    assert served_text(memory, as_of=first.at) == first.text


@pytest.mark.sqlite_only
def test_a_merge_with_another_store_does_not_serve_its_pending_version(memory, embedder, tmp_path):
    memory.configure(skill_approval=True)
    skill = memory.update(learned_skill(memory).id, status="active")
    memory.sync(folder := tmp_path / "folder")
    with Memory(tmp_path / "other.db", embedder=embedder) as other:
        other.configure(skill_approval=True)
        other.sync(folder)
        revise(other, "notify")
        other.sync(folder)
    memory.update(skill.id, pinned=True)
    memory.sync(folder)
    assert "notify" in memory.get(skill.id).text
    assert served_text(memory) == skill.text


@pytest.mark.sqlite_only
def test_core_memory_keeps_a_pinned_skills_approved_version(memory):
    first, _ = pending_revision(memory)
    memory.update(first.id, pinned=True)
    assert "check_policy" in memory.core()
    assert "notify" not in memory.core()


class Review:
    """Does what reviewers, sleeps, syncs and erasures do, and knows what ought to be served."""

    def __init__(self, memory, folder, draw):
        self.memory, self.folder, self.draw = memory, folder, draw
        first, _ = pending_revision(memory)
        self.id, self.in_service, self.is_retired = first.id, first.text, False
        self.approved = {first.text}
        self.words = iter(f"{a}_{b}" for a in ("tell", "ask", "call") for b in "abcdefghijklmnop")

    @property
    def latest(self):
        return self.memory.get(self.id)

    @property
    def waits(self):
        return self.latest.status == "pending"

    def serves(self, text):
        self.in_service = text
        self.approved.add(text)

    def approve(self):
        if self.waits:
            self.serves(self.memory.update(self.id, status="active").text)

    def reject(self):
        if self.waits:
            self.memory.update(self.id, status="rejected")

    def correct(self):
        latest = self.latest
        self.memory.update(self.id, text=(text := f"{latest.text}\n9. {next(self.words)}()"))
        if latest.status == "active" or (self.is_retired and latest.approved_version is None):
            self.serves(text)

    def roll_back(self):
        version = self.draw.choice(self.memory.history(self.id))
        self.memory.update(self.id, version=version.version)
        if self.latest.approved_version is None:
            assert version.text in self.approved
            self.serves(version.text)

    def retire_or_restore(self):
        self.memory.update(self.id, status="active" if self.is_retired else "retired")
        self.is_retired = not self.is_retired

    def relabel(self):
        self.memory.update(self.id, metadata={"by": next(self.words)})

    def learn(self):
        revise(self.memory, next(self.words))

    def edit_the_file(self):
        self.memory.sync(self.folder)
        for file in self.folder.glob("skills/*/SKILL.md"):
            assert self.in_service in file.read_text()
            file.write_text(file.read_text().replace("1. ", f"1. {next(self.words)}, then ", 1))
        self.memory.sync(self.folder)

    def erase_an_episode(self):
        # Of each way of working, enough episodes stay.
        spare = [e for e in self.memory.records("episode") if e.text[-1] in "12"]
        if spare:
            self.memory.erase(id=self.draw.choice(spare).id)

    def check(self):
        assert served_text(self.memory) == (None if self.is_retired else self.in_service)


@pytest.mark.sqlite_only
@pytest.mark.parametrize("seed", range(8))
def test_whatever_happens_the_last_approved_version_is_served(open_memory, tmp_path, seed):
    draw = random.Random(seed)
    review = Review(open_memory(embedder=None), tmp_path / "folder", draw)
    actions = [
        *(review.approve, review.reject, review.correct, review.roll_back, review.relabel),
        *(review.retire_or_restore, review.learn, review.edit_the_file, review.erase_an_episode),
    ]
    for action in draw.choices(actions, k=18):
        print(action.__name__)
        action()
        review.check()


# Erasing an episode


def everything(memory):
    return " ".join(v.to_json() for record in memory.records() for v in memory.history(record.id))


@pytest.mark.parametrize("by", ["id", "entity"])
def test_a_skill_outlives_one_of_its_four_episodes_without_its_words(memory, by):
    record_refunds(memory, range(1101, 1104))
    (id_,) = record_refunds(memory, [1104], lesson="Zelda wants store credit instead")
    memory.configure(skill_approval=True)
    memory.sleep()
    skill = memory.update(next(memory.records("skill")).id, status="active")
    assert "store credit" in skill.text
    assert (
        "still in service" in memory.erase(**{by: id_ if by == "id" else "Zelda"}).changed[skill.id]
    )
    assert "3. issue_refund" in served_text(memory)
    assert not any(word in everything(memory) for word in ("Zelda", "credit", "1104", id_))
    assert not memory.sleep().of("revised")
    assert memory.get(skill.id).support == 3


def test_with_too_few_episodes_left_the_skill_goes_and_they_are_recalled(memory):
    skill = learned_skill(memory, orders=range(1101, 1104))
    assert memory.erase(id=skill.sources[0]) == {"episode": 1, "skill": 1}
    assert memory.recall("refund order 9").items[0].kind == "episode"


@pytest.mark.sqlite_only
def test_a_pending_version_that_loses_its_episodes_leaves_the_approved_one(memory):
    first, second = pending_revision(memory)
    for id_ in set(second.sources) - set(first.sources):
        memory.erase(id=id_)
        assert served_text(memory) == first.text
    assert "notify" not in everything(memory)


@pytest.mark.sqlite_only
def test_later_episodes_keep_the_approved_version_when_its_own_are_erased(memory):
    first, _ = pending_revision(memory)
    revise(memory, "archive")
    assert "versions erased: v2" in memory.erase(id=first.sources[0]).changed[first.id]
    for id_ in first.sources[1:]:
        memory.erase(id=id_)
    assert served_text(memory) == first.text


def test_a_shared_skill_outlives_one_of_its_four_scopes(memory):
    team = memory.scoped("team")
    for number in range(4):
        customer = memory.scoped(f"customer {number}", shared=["team"])
        record_refunds(customer, [f"{number}771", f"{number}772"], share=True)
    team.sleep()
    learned = served_text(team)
    memory.scoped("customer 0").erase_scope()
    assert served_text(team) == learned is not None
    memory.scoped("customer 1").erase_scope()
    assert list(team.records("skill")) == []


@pytest.mark.sqlite_only
def test_the_command_shows_the_difference_and_refuses_a_stale_approval(open_memory, sqlite_path):
    def call(*arguments):
        return run(*arguments, "--db", sqlite_path, "--embedder", "none")

    first, _ = pending_revision(memory := open_memory(embedder=None))
    shown = call("show", first.id).stdout
    assert "+4. notify(order_id=<order_id>)" in shown
    revise(memory, "archive")
    stale = call(*shown.splitlines()[-2].split()[1:])
    assert (stale.returncode, served_text(memory)) == (1, first.text)
    assert "now at version 3" in stale.stderr
    said = call("erase", "--id", first.id, "--dry-run").stdout
    assert "would erase 1 skill" in said and first.sources[0] in said
    assert served_text(memory) == first.text
