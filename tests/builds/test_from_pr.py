"""The real eb builds pull requests."""

import pytest

from support.github import serving_github
from support.pulls import DEMO, FIX, recipe
from support.recipes import PATCH, sha256, write

LIBRARY = "easybuild/easyconfigs/l/library/library-1.0.eb"
EASYBLOCK = """\
from easybuild.easyblocks.generic.tarball import Tarball
from easybuild.tools.filetools import write_file


class {name}(Tarball):
    def install_step(self):
        super().install_step()
        write_file(self.installdir + "/easyblock", "{origin}")
"""


@pytest.fixture(scope="module")
def github(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch, serving_github(tmp_path_factory.mktemp("github"), patch) as fake:
        yield fake


@pytest.fixture(scope="module")
def scene(github, new_workshop):
    """A site with an old copy of a dependency, and an easyblock of its own."""
    shop = new_workshop()
    source = sha256(shop.sources / "tree.tar.gz")
    library = recipe("library", source=source, easyblock="Local")
    repo = github.add_repo(files={FIX: PATCH, LIBRARY: library})
    extra = "dependencies = [('library', '1.0')]\npostinstallcmds = ['env > %(installdir)s/env']\n"
    pull = repo.add_pull({DEMO: recipe(patch=PATCH, source=source, easyblock="Marked", extra=extra)})
    blocks = github.add_repo("easybuilders/easybuild-easyblocks").add_pull(
        {"easybuild/easyblocks/generic/marked.py": EASYBLOCK.format(name="Marked", origin="pull request")}
    )
    site = shop.root / "site"
    for name in ("library-1.0.eb", "demo-1.0.eb"):
        write(site / name, "an old copy")
    for name in ("Marked", "Local"):
        write(site / f"{name.lower()}.py", EASYBLOCK.format(name=name, origin="site"))
    built = shop.build(
        *("--offline", "--from-pr", pull.number, "--include-easyblocks-from-pr", blocks.number, "--robot-paths", site),
        eb=[f"--robot={site}", f"--include-easyblocks={site}/*.py"],
        env={"GH_ENTERPRISE_TOKEN": "another-made-up-one", "COPY": f"https://x:{github.token()}@example.org"},
    )
    assert built.code == 0, built.out + built.err
    return shop, built, pull, blocks


def test_pull_requests_tree_wins_over_the_sites_old_recipes(scene):
    shop, built, pull, _ = scene
    assert built.statuses == [("library", "success"), ("demo", "success")]
    assert shop.installed("demo").read_text() == "ONE\n"
    assert f"demo-1.0.eb: from {pull.repo.name}#1, in place of {shop.root}/site/demo-1.0.eb" in built.err


def test_every_view_of_the_report_names_the_commits(scene):
    _, built, pull, blocks = scene
    assert built.report["pull_request"] == {"number": 1, "head_sha": pull.head_sha, "base_sha": pull.repo.sha()}
    listed = [(item["url"], item["tree"], item["kind"]) for item in built.report["pull_requests"]]
    assert listed == [(pull.url, "merge", "recipes"), (blocks.url, "merge", "easyblocks")]
    for view in (built.out, built.markdown, (built.folder / "report.html").read_text()):
        assert f"head {pull.head_sha[:12]} merged into develop at {pull.repo.sha()[:12]}" in view


def test_easyblock_of_a_pull_request_replaces_only_its_namesake(scene):
    assert [scene[0].installed(name, "easyblock").read_text() for name in ("demo", "library")] == [
        "pull request",
        "site",
    ]


def test_no_token_reaches_the_build(scene, github):
    environment = scene[0].installed("demo", "env").read_text()
    assert "PATH=" in environment
    assert github.token() not in environment and "another-made-up-one" not in environment


def test_pull_request_with_no_recipe_is_not_a_success(github, workshop):
    pull = github.add_repo("site/recipes").add_pull({"README.md": "New\n"})
    built = workshop.build("--offline", "--from-pr", pull.url)
    assert built.code == 2 and "nothing to build in site/recipes#1" in built.err
