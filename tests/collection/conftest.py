import pytest

from ebmend.collection.robot import Collection
from support.collections import add_toolchains


@pytest.fixture
def root(tmp_path):
    return add_toolchains(tmp_path / "easyconfigs")


@pytest.fixture
def collection(root, eb_info, settings):
    return Collection([str(root)], eb_info, settings)
