"""mend takes a failure of a Python build as the occasion to meet the sources' requirements."""

from dataclasses import replace

import pytest

from ebmend.mend.edits.propose import EditProposer, failures_in
from ebmend.mend.propose import MendOptions
from ebmend.patchgen.header import PatchMetadata
from ebmend.progress import SILENT
from ebmend.report.model import Cause
from ebmend.series.changes import PendingChanges
from ebmend.series.membership import EditSession
from support.collections import add_recipe
from support.package_index import OLD, PYTHON, project
from support.recipes import write

pytestmark = pytest.mark.slow

LICENSE = "ValueError: invalid pyproject.toml config: `project.license`."


@pytest.fixture
def mend(site, eb_info, settings):
    def run(files, headline):
        site.publish("app", "1.0", files)
        path = add_recipe(site.root, "app", "1.0", OLD, [PYTHON[OLD]], body="sources = [SOURCE_TAR_GZ]")
        write(path.with_name("app-1.0.tar.gz"), site.archives["app", "1.0"])
        write(path, path.read_text().replace("'Bundle'", "'PythonPackage'"))
        session = EditSession(eb_info, replace(settings, offline=False), PendingChanges())
        proposer = EditProposer(session, path, MendOptions(PatchMetadata()), None, 8, SILENT)
        proposer.run(failures_in([Cause("unknown", headline, None, None, excerpt=headline, step="install")]))
        return [edit.rule for edit in proposer.edits] + [one.reason for one in proposer.leftovers], session.read(path)

    return run


def test_a_single_package_becomes_a_bundle_for_what_its_sources_require(site, mend):
    site.publish("helper", "2.0")
    rules, recipe = mend(project("helper"), "app 1.0 requires helper, which is not installed.")
    assert (rules, [part.name for part in recipe.parts]) == (["add-extension"], [None, "helper", "app"])


def test_a_license_that_the_backend_refuses_gets_its_patch(mend):
    rules, recipe = mend(project(more="license = 'MIT'\n"), LICENSE)
    assert rules == ["meet-requirements"]
    assert [entry.name for _, entry in recipe.patches()] == ["app-1.0_old-license-syntax.patch"]


def test_the_log_alone_changes_nothing(mend):
    rules, recipe = mend(project(), LICENSE)
    assert rules == ["the sources are not known to need anything that the recipe lacks"]
    assert not recipe.main.patches


@pytest.mark.parametrize(
    "headline",
    [
        "ImportError: Cannot import `packaging.licenses`.",
        "ValueError: invalid pyproject.toml config: `project.classifiers[13]`.",
        "RuntimeError: The Poetry configuration is invalid: - The fields ['authors'] are required in package mode.",
        "flit_core.config.ConfigError: The [tool.flit.metadata] table is no longer supported.",
        "hatchling.plugin.exceptions.UnknownPluginError: Unknown metadata hook: fancy-pypi-readme",
        "error: no matching package named `tiny` found",
        "a 1 has requirement b<2, but you have b 2.",
    ],
)
def test_these_failures_may_be_unmet_requirements(headline):
    [(_, diagnosis)] = failures_in([Cause("unknown", headline, None, None, step="install")])
    assert diagnosis.is_unmet_requirement and diagnosis.remedy
