import random
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from tests.support.command import run, run_json
from tests.support.embedders import Blind, Hashing
from tests.support.reading import recalled, texts
from tests.support.work import record_refunds
from wellworn import Message, Settings
from wellworn.engine import lifecycle
from wellworn.sleep.importance import CALIBRATED_WEIGHTS

WORDS = [
    "amber",
    "basket",
    "candle",
    "dune",
    "ember",
    "fjord",
    "garden",
    "harbour",
    "island",
    "jetty",
    "kiln",
    "lantern",
    "meadow",
]


def chatter(count, seed=0):
    draw = random.Random(seed)
    return [
        f"Note {seed}-{n}: {' '.join(draw.choices(WORDS, k=draw.randint(4, 20)))}."
        for n in range(count)
    ]


def kept(memory):
    return [record for record in memory.records() if record.status != "forgotten"]


@pytest.fixture
def quick(open_memory):
    return open_memory(embedder=Hashing())


@pytest.mark.parametrize(("hours", "expected"), [(0, 0.029), (168, 0.5), (336, 0.971)])
def test_maturation_has_the_published_values(hours, expected):
    assert lifecycle.activation(hours) == pytest.approx(expected, abs=0.001)


def test_importance_halves_in_693_hours():
    assert lifecycle.decayed(1.0, 693) == pytest.approx(0.5, abs=0.001)


def test_a_write_is_found_once_before_and_after_sleep(memory, clock):
    memory.remember("The spare key is under the blue pot")
    for _ in range(3):
        assert memory.recall("where is the spare key").text.count("blue pot") == 1
        clock.advance(days=10)
        memory.sleep()


def test_the_default_policy_loses_nothing(quick, clock):
    quick.remember(said := chatter(60))
    clock.advance(days=900)
    quick.sleep()
    assert texts(quick.records()) == said
    assert recalled(quick, said[7])[0] == said[7]
    assert quick.sleep().consolidated == 0


def test_repeats_merge_and_keep_every_source_and_date(memory, clock):
    ids = [
        memory.remember("The gate code changed", session=day, at=day).ids[0]
        for day in ("2026-01-01", "2026-02-01")
    ]
    clock.advance(days=1)
    assert len(memory.sleep().of("merged")) == 1
    context = memory.recall("gate code")
    (item,) = context.items
    assert {item.id, *item.sources} == set(ids)
    assert {at.month for at in (item.at, *item.repeated)} == {1, 2}


@pytest.mark.parametrize(
    "said",
    [
        ["The dose is 5 mg", "The dose is 50 mg"],
        ["Bots can merge", "Bots cannot merge"],
        ["Bots can merge", "Bots can not merge"],
    ],
)
def test_what_differs_in_a_detail_never_merges(open_memory, clock, said):
    memory = open_memory(embedder=Blind(), settings={"max_records": 100})
    memory.remember(said)
    clock.advance(days=1)
    assert memory.sleep().of("merged") == ()


@pytest.mark.parametrize(
    ("name", "sentences"),
    [
        (
            "Jürgen Weiß",
            [
                "Das war wirklich ein langer Tag.",
                "Am 14. März übernimmt Jürgen Weiß die Leitung in Köln.",
                "Wie geht es dir denn so?",
                "Mehr weiß ich noch nicht.",
                "Wir werden es ja sehen.",
            ],
        ),
        (
            "王小明",
            [
                "今天真的很累。",
                "王小明在2026年3月14日搬到了上海，并且开始在复旦大学的图书馆工作。",
                *["你最近过得怎么样，工作还顺利吗？", "别的事情我现在还不太清楚。"],
                *["等有了消息我再告诉你吧。", "天气也慢慢地变暖和了。"],
                *["周末有空一起吃个饭好不好？", "那就先这样，回头再聊吧。"],
            ],
        ),
    ],
)
def test_gists_and_degraded_text_keep_their_language_and_names(quick, clock, name, sentences):
    def is_extracted(text):
        whole = [sentence for sentence in sentences if sentence in text]
        return name in text and " ".join(whole) == text and len(whole) < len(sentences)

    others = quick.remember(["ok?", "hm?", "oh?", "so?", "eh?"]).ids
    (id_,) = quick.remember(" ".join(sentences)).ids
    clock.advance(days=1)
    quick.sleep()
    assert is_extracted(quick.get(id_).gist)
    for other in others:
        quick.erase(id=other)
    quick.configure(max_tokens=quick.sleep().size.tokens * 4 // 5)
    clock.advance(days=30)
    assert [change.id for change in quick.sleep().of("degraded")] == [id_]
    assert is_extracted(quick.get(id_).text)


def test_a_live_anomaly_waits_in_quarantine_but_old_history_does_not(memory, clock):
    memory.remember(
        [Message("second", at="2020-01-02"), Message("first", at="2020-01-01")], session="old"
    )
    (id_,) = memory.remember("The parcel has arrived", at=clock() + timedelta(hours=3)).ids
    assert [change.id for change in memory.sleep().of("quarantined")] == [id_]
    assert recalled(memory, "parcel")[0] == "The parcel has arrived"
    clock.advance(minutes=16)
    assert memory.sleep().consolidated == 1


def test_the_reported_size_follows_edits_erasure_and_sync(quick, open_memory, clock, tmp_path):
    def size(memory):
        reported = memory.sleep().size
        assert reported == memory.sleep(dry_run=True).size  # A dry run counts each record.
        return reported.records

    ids = quick.remember(chatter(10)).ids
    clock.advance(days=1)
    assert size(quick) == 10
    copy = open_memory(":memory:", embedder=Hashing())
    for expected in (9, 8):
        quick.erase(id=ids[expected])
        quick.update(ids[0], text="Much shorter" + " now" * expected)
        assert size(quick) == expected
        for store in (quick, copy):
            store.sync(tmp_path / "memory")
        assert size(copy) == expected


def test_the_conversation_under_way_comes_first(memory, clock):
    memory.remember("The meeting room is Aurora", session="old")
    clock.advance(days=1)
    memory.remember("We could use the room called Birch", session="now")
    assert "Birch" in recalled(memory, "which meeting room", session="now")[0]


@pytest.mark.parametrize(("limit", "size"), [("max_records", 20), ("max_tokens", 500)])
def test_a_budget_is_met_and_a_dry_run_foretells_it(quick, clock, limit, size):
    quick.remember(said := chatter(80))
    quick.configure(**{limit: size})
    clock.advance(days=30)
    foretold = quick.sleep(dry_run=True)
    assert texts(quick.records()) == said
    report = quick.sleep()
    assert size * 0.7 <= getattr(report.size, limit.removeprefix("max_")) <= size
    assert {c.id for c in foretold.of("forgotten")} == {c.id for c in report.of("forgotten")}
    assert all(change.reason for change in report.changes)


def test_pins_and_a_facts_last_evidence_outlast_any_policy(quick, clock):
    quick.remember(chatter(20))
    quick.update(quick.remember("ok then").ids[0], pinned=True)
    quick.remember("I live in Oslo")
    quick.configure(max_age=timedelta(days=7))
    clock.advance(days=30)
    quick.remember("fresh")
    quick.sleep()
    assert [r.text for r in kept(quick) if r.kind == "message"] == [
        "ok then",
        "I live in Oslo",
        "fresh",
    ]


def test_what_helped_outlasts_what_did_not(quick, clock):
    quick.remember(said := chatter(40))
    shortest = min(said, key=len)
    for _ in range(5):
        quick.feedback(quick.recall(shortest, limit=1), True)
    quick.configure(max_records=8)
    clock.advance(days=30)
    quick.sleep()
    assert shortest in texts(kept(quick))


def test_the_papers_policy_promotes_a_fifth_and_prunes_a_fifth(quick, clock):
    quick.configure(policy="paper")
    quick.remember(chatter(50))
    clock.advance(days=1)
    report = quick.sleep()
    assert len(report.of("promoted")) == pytest.approx(10, abs=2)
    assert len(report.of("forgotten")) == pytest.approx(10, abs=2)


def test_two_sleeps_at_once_do_the_work_once(quick, open_memory, clock):
    quick.remember(chatter(150))
    quick.configure(max_records=50)
    clock.advance(days=30)
    with ThreadPoolExecutor() as pool:
        reports = list(pool.map(lambda m: m.sleep(), [quick, open_memory(embedder=Hashing())]))
    assert sum(report.consolidated for report in reports) == 150
    assert 40 <= len(kept(quick)) <= 50


@pytest.mark.sqlite_only
def test_a_year_levels_off_at_its_budget(quick, clock, sqlite_path):
    quick.configure(max_records=100)
    sizes = []
    for week in range(52):
        quick.remember(chatter(40, seed=week), session=f"week {week}")
        clock.advance(days=7)
        assert quick.sleep().size.records <= 100
        sizes.append(sqlite_path.stat().st_size)
    assert len(kept(quick)) >= 90
    assert sizes[-1] < 1.3 * sizes[25]


@pytest.mark.sqlite_only
def test_sleep_runs_by_itself_when_due(open_memory):
    memory = open_memory(settings={"auto_sleep": True, "sleep_after_episodes": 4})
    record_refunds(memory, range(1101, 1105))
    for _ in range(1200):
        if any(memory.records("skill")):
            break
        time.sleep(0.05)
    assert len(list(memory.records("skill"))) == 1


def test_the_defaults_are_what_calibration_finds():
    found = run_json("calibrate")
    for name in ("duplicate_similarity", "cluster_similarity", "interference_similarity"):
        assert found[name] == pytest.approx(getattr(Settings(), name), abs=0.02)
    assert found["importance_weights"] == pytest.approx(CALIBRATED_WEIGHTS, abs=0.01)


def test_the_command_shows_what_would_go():
    run("remember", "an old remark", "--at", "2020-01-01")
    run_json("configure", "max_age=P30D")
    assert "forgotten" in run("sleep", "--dry-run").stdout
    assert run_json("stats")["statuses"] == {"active": 1}


def test_new_records_keep_a_place_when_pins_fill_the_budget(quick, clock):
    for id_ in quick.remember(chatter(10)).ids:
        quick.update(id_, pinned=True)
    quick.configure(max_records=8)
    quick.remember(chatter(10, seed=1))
    clock.advance(days=1)
    assert quick.sleep().size.records == 12
