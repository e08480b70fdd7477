import pytest

from ebmend.collection.robot import Collection
from ebmend.recipe.model import SYSTEM, Dependency, Toolchain
from support.collections import add_recipe
from support.recipes import write

FOSS = Toolchain("foss", "2024a")
HDF5 = Dependency("HDF5", "1", "", None)


def with_site(root, eb_info, settings, **site):
    return Collection([str(root)], eb_info._replace(site=eb_info.site._replace(**site)), settings)


@pytest.mark.parametrize(
    "expected",
    [
        "foss/2024a gompi/2024a gfbf/2024a GCC/13.3.0 GCCcore/13.3.0",
        "gompi/2025a GCC/14.2.0 GCCcore/14.2.0",
        "intel/2024a iimpi/2024a intel-compilers/2024.2.0 GCCcore/13.3.0",
        "foss/1999",
    ],
)
def test_a_hierarchy_has_only_the_toolchains_own_parts(collection, expected):
    toolchain = Toolchain(*expected.split()[0].split("/"))
    assert " ".join(map(str, collection.hierarchy(toolchain))) == expected


@pytest.mark.parametrize(("user", "provider"), [("foss", "iimpi"), ("gompi", "gfbf"), ("gompi", "foss")])
def test_lint_takes_no_dependency_from_outside_the_hierarchy(root, ebmend, user, provider):
    add_recipe(root, "HDF5", "1", f"{provider}/2024a")
    app = add_recipe(root, "app", "1", f"{user}/2024a", [("binutils", "2.42"), ("HDF5", "1")])
    [finding] = ebmend("lint", app, "--select=missing-dependency", "--format=json").json["findings"]
    assert (finding["line"], finding["subject"]) == (9, {"kind": "dependency", "name": "HDF5"})


def test_a_foss_recipe_needs_the_gompi_dependency_and_not_the_iimpi_one(root, collection):
    gompi, iimpi = (add_recipe(root, "HDF5", "1", f"{name}/2024a") for name in ("gompi", "iimpi"))
    app = add_recipe(root, "app", "1", "foss/2024a", [("HDF5", "1")])
    assert collection.needs_among([app, iimpi, gompi]) == {app: [gompi], iimpi: [], gompi: []}


def test_a_named_recipe_is_taken_whatever_its_file_is_called(root, collection, tmp_path):
    named = write(tmp_path / "mine.eb", add_recipe(root, "HDF5", "1", "gompi/2024a").read_text())
    app = add_recipe(root, "app", "1", "foss/2024a", [("HDF5", "1")])
    assert collection.needs_among([app, named, write(tmp_path / "broken.eb", "(")])[app] == [named]


def test_the_largest_toolchain_wins_unless_the_site_wants_the_smallest(root, collection, eb_info, settings):
    for toolchain in ("gompi/2024a", "GCCcore/13.3.0"):
        add_recipe(root, "HDF5", "1", toolchain)
    assert collection.resolve(HDF5, FOSS).toolchain.name == "gompi"
    assert with_site(root, eb_info, settings, minimal_toolchains=True).resolve(HDF5, FOSS).toolchain.name == "GCCcore"


def test_a_system_recipe_serves_only_where_it_is_asked_for(root, collection, eb_info, settings):
    add_recipe(root, "HDF5", "1")
    assert collection.resolve(HDF5, FOSS) is None
    assert collection.resolve(HDF5._replace(toolchain=SYSTEM), FOSS)
    assert with_site(root, eb_info, settings, system_is_subtoolchain=True).resolve(HDF5, FOSS)


@pytest.mark.parametrize(
    ("text", "filtered"),
    [("HDF5", True), ("HDF5=1.10", True), ("HDF5=1.9", False), ("HDF5=[1.9:]", True), ("HDF5=[:1.10[", False)],
)
def test_a_dependency_that_the_site_filters_is_not_required(root, eb_info, settings, text, filtered):
    collection = with_site(root, eb_info, settings, filtered_dependencies=[text])
    app = collection.at(add_recipe(root, "app", "1", dependencies=[("HDF5", "1.10")]))
    assert (not collection.requirements(app)) == filtered


def test_a_name_cannot_lead_out_of_the_robot_path(root, collection, tmp_path):
    add_recipe(tmp_path, "secret", "1")
    assert collection.resolve(Dependency("../s/secret/secret", "1", "", None), SYSTEM) is None


def test_the_closure_is_in_build_order_and_survives_a_cycle(root, collection):
    add_recipe(root, "tool", "1")
    add_recipe(root, "lib", "1", dependencies=[("app", "1")])
    app = collection.at(add_recipe(root, "app", "1", dependencies=[("lib", "1")], build=[("tool", "1")]))
    assert [recipe.name for recipe in collection.closure([app])] == ["lib", "tool", "app"]
    assert [recipe.name for recipe in collection.closure([app], for_build=False)] == ["lib", "app"]


def test_patch_list_follows_dependencies_when_asked(root, ebmend):
    for name in ("gompi", "iimpi"):
        path = add_recipe(root, "HDF5", "1", f"{name}/2024a", body=f"patches = ['{name}.patch']")
        write(path.with_name(f"{name}.patch"), "Fix.\n--- a/f\n+++ b/f\n@@ -1 +1 @@\n-a\n+b\n")
    app = add_recipe(root, "app", "1", "foss/2024a", [("HDF5", "1")])
    listed = ebmend("patch", "list", app, "--with-dependencies", "--format=json").json["patches"]
    assert [patch["name"] for patch in listed] == ["gompi.patch"]
