"""Changes in German, Spanish and Chinese that the wording shows, whatever the embedder."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.reading import recalled
from wellworn import Message
from wellworn.facts.change.languages import foreign_statement, tells_of_change

pytestmark = pytest.mark.sqlite_only


def outdated(memory, clock, *notes):
    for note in notes:
        memory.remember(note)
        clock.advance(days=1)
    return [record.text for record in memory.records("message") if record.status == "outdated"]


@pytest.mark.parametrize(
    "notes",
    [
        "Die Kaution beträgt 1500 Euro | Die Kaution wurde auf 1200 Euro gesenkt",
        "Der Elternabend ist am 3. März | Der Elternabend ist am 9. April",
        "Ich wohne in Kassel | Jetzt wohne ich in Ulm",
        "El abono cuesta 40 euros | El abono cuesta ahora 45 euros",
        "La entrega es el lunes | La entrega se ha aplazado al viernes",
        "Vivo en Soria | Ahora vivo en Cádiz",
        "重试次数是3次 | 重试次数改成5次了",
        "我住在杭州 | 我现在住在苏州",
    ],
)
def test_a_new_value_replaces_the_old(memory, clock, notes):
    old, new = notes.split(" | ")
    assert outdated(memory, clock, old, new) == [old]
    assert recalled(memory, old)[0] == new


@pytest.mark.parametrize(
    "notes",
    [
        "Die Kaution beträgt 1500 Euro | Die Provision beträgt jetzt 900 Euro",
        "Gleis 4 ist gesperrt | Gleis 5 ist jetzt gesperrt",
        "Der Flug dauert 3 Stunden | Der Flug kostet jetzt 300 Euro",
        "Der Schrank ist 2 Meter hoch | Der Schrank ist 3 Meter breit",
        "Ich habe 3 Äpfel gekauft | Ich habe 5 Äpfel gekauft",
        "Das Training ist montags | Das Training ist jetzt auch freitags",
        "Die Miete beträgt 900 Euro | Beträgt die Miete jetzt 950 Euro?",
        "Die Miete beträgt 900 Euro | Die Miete beträgt nicht 950 Euro",
        "Die Miete beträgt 900 Euro | Die Miete war früher 700 Euro",
        "Anna ist am Montag im Büro | Anna ist am Freitag im Büro",
        "Der Tarif kostet 2 Euro pro Stunde | Der Tarif kostet 3 Euro pro Minute",
        "Der Server ist langsam | Der Server ist jetzt teuer",
        "El abono mensual cuesta 40 euros | El abono anual cuesta ahora 400 euros",
        "La tienda abre a las 9 | La tienda ahora cierra a las 20",
        "Vivo en Soria | Mi hija vive ahora en Cádiz",
        "Vivo en Soria | Quizás ahora vivo en Cádiz",
        "读超时是3秒 | 写超时改成5秒了",
        "3号会议室在二楼 | 5号会议室现在在二楼",
        "我住在杭州 | 我妈妈现在住在苏州",
        "我跑了5公里 | 我跑了8公里",
        "服务器在北京 | 服务器现在在维护",
    ],
)
def test_what_stays_true_is_not_marked(memory, clock, notes):
    assert outdated(memory, clock, *notes.split(" | ")) == []


def test_one_persons_news_leaves_anothers_note(memory, clock):
    notes = Message("Vivo en Soria", speaker="Ana"), Message("Ahora vivo en Lugo", speaker="Bea")
    assert outdated(memory, clock, *notes) == []


_PIECES = (
    "ist",
    "jetzt",
    "ich",
    "vivo",
    "en",
    "ahora",
    "3",
    "Uhr",
    "是",
    "改成",
    "周一",
    "ß",
    "，",
    " ",
)


@given(st.lists(st.sampled_from(_PIECES) | st.text(max_size=3), max_size=8).map(" ".join))
def test_any_text_is_read_and_never_replaces_itself(text):
    tells_of_change(text)
    said = foreign_statement(text)
    assert said is None or said.verdict(said) is None
