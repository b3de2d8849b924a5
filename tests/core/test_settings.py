from datetime import timedelta

import pytest

from wellworn import InvalidInput, Memory, Settings


def test_a_misspelt_cue_is_refused_where_it_is_given(open_memory, memory):
    with pytest.raises(InvalidInput, match="meening"):
        memory.configure(cue_weights={"meening": 1})
    assert memory.configure() == {}
    with pytest.raises(InvalidInput, match="meening"):
        open_memory(settings={"cue_weights": {"meening": 1}})
    assert memory.configure(cue_weights={"meaning": 1}) == {"cue_weights": {"meaning": 1}}
