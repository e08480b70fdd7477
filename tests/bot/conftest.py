import pytest

from support.bot import RECIPE, REPO, SOUND, Site
from support.github import github  # noqa: F401


@pytest.fixture
def pull(github):  # noqa: F811
    return github.add_repo(REPO).add_pull({RECIPE: SOUND})


@pytest.fixture
def site(github, pull, tmp_path):  # noqa: F811
    made = Site(github, tmp_path)
    made.round()
    return made
