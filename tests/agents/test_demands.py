import pytest

BEFORE, AFTER = {"review": {"Ti": 0.7, "Si": 0.3}}, {"review": {"Fe": 0.7, "Ne": 0.3}}


@pytest.mark.sqlite_only
def test_after_new_demands_a_disposition_does_not_depend_on_which_outcome_came_late(open_memory):
    def leaning(late):
        memory = open_memory(embedder=None, scope=f"late-{late}")
        memory.configure(capability_demands=BEFORE)
        memory.agent("bo").declare(disposition=("Ti", "Ne"))
        work = {"agent": "bo", "capability": "review"}
        ids = [memory.record(f"task {n}", outcome=n % 3 > 0, **work).ids[0] for n in range(60)]
        memory.configure(capability_demands=AFTER)
        for outcome in (late % 3 == 0, late % 3 > 0):
            memory.feedback(ids[late], outcome)
        return [(case.kind, case.after) for case in memory.agent("bo").disposition().transitions]

    assert leaning(59) == leaning(0) != []
