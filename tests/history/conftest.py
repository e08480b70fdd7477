import pytest

from support.runs import Past


@pytest.fixture
def past(tmp_path):
    return Past(tmp_path / "data/history.sqlite")
