import pytest

from ebmend.port.model import OriginalPatch
from ebmend.port.series import port_series
from support.porting import BASE, VERSIONS, diff, gnu, write


@pytest.fixture
def port(tmp_path, settings):
    """The result, and the file as GNU patch leaves it."""

    def run(patched, new, old=BASE, name="t.py", read=None):
        trees = write(tmp_path / "old", {name: old}), write(tmp_path / "new", new)
        (result,) = port_series([OriginalPatch("fix.patch", diff(old, patched, name))], *trees, VERSIONS, settings)
        if not result.carried:
            assert result.data is None
            return result, None
        assert result.data.startswith(b"Why it is needed\n")
        gnu(result.data, trees[1])
        return result, (trees[1] / (read or name)).read_bytes().decode("latin-1")

    return run
