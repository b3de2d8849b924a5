import pytest

from tests.support.service import serving


@pytest.fixture
def client(memory):
    with serving(memory) as client:
        yield client
