"""What `check` finds in a bundle of R packages, and what `check --fix` and `mend` do about it."""

import pytest

from ebmend.mend.edits.propose import EditProposer, failures_in
from ebmend.mend.propose import MendOptions
from ebmend.patchgen.header import PatchMetadata
from ebmend.progress import SILENT
from ebmend.recipe.read import read_recipe
from ebmend.report.model import Cause
from ebmend.series.changes import PendingChanges
from ebmend.series.membership import EditSession
from support.bundles import CORE, BundleSite
from support.collections import add_recipe

R = ("R", "4.4.2")


def description(imports="", r="3.5"):
    return {"DESCRIPTION": f"Package: any\nDepends: R (>= {r})\nImports: stats,\n    {imports}\nSuggests: knitr\n"}


@pytest.fixture
def site(tmp_path):
    return BundleSite(tmp_path)


@pytest.fixture
def extensions(site, eb_info):
    return lambda: [f"{part.name} {part.version}" for part in read_recipe(site.path, eb_info.vocabulary).parts[1:]]


def add_other(site, r, *entries):
    """A recipe of another generation, on which the bundle cannot depend."""
    body = f"exts_defaultclass = 'RPackage'\nexts_list = {list(entries)}"
    add_recipe(site.root, "Other", r, "GCCcore/14.2.0", [("R", r)], suffix=f"-R-{r}", body=body)


def test_packages_need_their_imports_above_them_and_a_new_enough_r(site):
    packages = {"a": description("Rcpp (>= 1.0.13), b"), "b": description("Rcpp (>= 1.1), glue", r="4.5")}
    found = site.unmet(packages, language=R)
    said = ("a needs b (DESCRIPTION), which is installed after", "has R 4.4.2", "has Rcpp 1.0.13-1", "b needs glue")
    assert [words in message for words, message in zip(said, found, strict=True)] == [True] * 4


def test_fix_moves_a_package_up_and_then_what_that_needs(site, ebmend, extensions):
    packages = {"a": description("d"), "b": description(), "c": description(), "d": description("c")}
    site.recipe(packages, language=R)
    assert "--fix" in ebmend("check", site.path).out.splitlines()[-1]
    assert ebmend("check", site.path, "--fix").code == 0
    assert extensions() == ["c 1.0", "d 1.0", "a 1.0", "b 1.0"]


def test_packages_that_need_each_other_stay_where_they_are(site, ebmend):
    before = site.recipe({"a": description("c"), "b": description("a"), "c": description("b")}, language=R).read_text()
    assert "--fix" not in ebmend("check", site.path).out
    assert ebmend("check", site.path, "--fix").code == 1
    assert site.path.read_text() == before


def test_a_package_whose_own_needs_are_not_known_is_not_moved(site, ebmend, extensions):
    site.recipe({"a": description("b"), "b": description()}, language=R).with_name("b-1.0.tar.gz").unlink()
    said = ebmend("check", site.path, "--fix", "--offline").out
    assert "not fixed: cannot move b" in said and "hint: move it above a by hand" in said
    assert extensions() == ["a 1.0", "b 1.0"]


def test_fix_copies_the_newest_entry_that_fits_and_is_used_with_this_r(site, ebmend, extensions):
    site.recipe({"a": description("glue (>= 1.2), Rcpp (>= 1.1)")}, language=R)
    add_other(site, "4.1", ("glue", "1.1"), ("cli", "3"))
    add_other(site, "4.2", ("glue", "1.3"))
    add_other(site, "4.3", ("glue", "1.4", {"patches": ["theirs.patch"]}))
    add_other(site, "4.5", ("glue", "1.5"), ("Rcpp", "1.1"))
    add_other(site, "4.6", ("Rcpp", "1.2"))
    for stem in ("glue-1.1", "glue-1.3", "glue-1.4", "glue-1.5", "cli-3", "Rcpp-1.1", "Rcpp-1.2"):
        site.archive(stem, description("cli" * stem.startswith("glue")))
    assert ebmend("check", site.path, "--fix", "--offline").code == 0
    assert sorted(extensions()[:-1]) == ["Rcpp 1.1", "cli 3", "glue 1.3"] and extensions()[-1] == "a 1.0"


@pytest.mark.parametrize(("checksum", "why"), [(None, "--offline"), ("a" * 64, "does not have the checksum")])
def test_an_entry_whose_source_cannot_be_had_is_not_copied(site, ebmend, extensions, checksum, why):
    site.recipe({"a": description("glue")}, language=R)
    add_other(site, "4.2", ("glue", "1.3", {"checksums": [checksum]}))
    if checksum:
        site.archive("glue-1.3", description())
    result = ebmend("check", site.path, "--fix", "--offline")
    assert result.code == 1 and why in result.out and "add the extension by hand" in result.out
    assert extensions() == ["a 1.0"]


def test_mend_also_meets_the_needs_that_the_log_does_not_show_yet(site, eb_info, settings, extensions):
    site.recipe({"a": description("b"), "b": description("c"), "c": description()}, language=R)
    session = EditSession(eb_info, settings, PendingChanges())
    proposer = EditProposer(session, site.path, MendOptions(PatchMetadata()), None, 8, SILENT)
    headline = "ERROR: dependency 'b' is not available for package 'a'"
    proposer.run(failures_in([Cause("missing-dependency", headline, None, None, step="extensions", part="a")]))
    session.changes.commit()
    assert [edit.rule for edit in proposer.edits] == ["meet-requirements"] and not proposer.leftovers
    assert extensions() == ["c 1.0", "b 1.0", "a 1.0"]


def test_an_extension_with_the_name_of_its_bundle_is_moved(site, ebmend, extensions):
    site.recipe({"a": description("demo"), "demo": description()}, language=R)
    assert ebmend("check", site.path, "--fix", "--offline").code == 0
    assert extensions() == ["demo 1.0", "a 1.0"]


def test_a_new_dependency_stays_when_an_outdated_package_is_superseded(site, ebmend, extensions):
    site.recipe({"a": description("glue, cli (>= 3)")}, [("Old", "1")], language=R)
    for name, version, package in (("Old", "1", "cli"), ("glue", "1.3", "glue"), ("cli", "3", "cli")):
        body = f"exts_defaultclass = 'RPackage'\nexts_list = [({package!r}, {version!r})]"
        add_recipe(site.root, name, version, CORE, [R], body=body)
    site.archive("cli-3", description())
    assert ebmend("check", site.path, "--fix", "--offline").code == 0
    assert "('glue', '1.3')" in site.path.read_text() and extensions() == ["cli 3", "a 1.0"]


def test_of_two_entries_in_another_recipe_the_one_that_fits_is_copied(site, ebmend, extensions):
    site.recipe({"a": description("glue (>= 1.2)")}, language=R)
    add_other(site, "4.2", ("glue", "1.1"), ("glue", "1.3"))
    for stem in ("glue-1.1", "glue-1.3"):
        site.archive(stem, description())
    assert ebmend("check", site.path, "--fix", "--offline").code == 0
    assert extensions() == ["glue 1.3", "a 1.0"]


def test_a_package_is_moved_again_when_its_user_has_passed_it(site, ebmend, extensions):
    site.recipe({"a": description("glue"), "b": description("c"), "c": description()}, language=R)
    add_other(site, "4.2", ("glue", "1.3"))
    site.archive("glue-1.3", description("b"))
    assert ebmend("check", site.path, "--fix", "--offline").code == 0
    assert extensions() == ["c 1.0", "b 1.0", "glue 1.3", "a 1.0"]
