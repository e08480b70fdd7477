import pytest

from ebmend.errors import EbmendError
from ebmend.recipe.read import read_recipe
from ebmend.recipe.search import FileFinder, RepositoryLayout, find_recipes
from support.recipes import write, write_recipe


def order_of_discovery(path, places, eb_info, settings, **site):
    """Put the patch everywhere, and take away each copy as it is found."""
    for place in places:
        write(place, "")
    recipe = read_recipe(path, eb_info.vocabulary)
    finder, order = FileFinder(recipe, eb_info.site._replace(**site), settings), []
    while found := finder.find(*next(recipe.patches())):
        order.append(found)
        found.unlink()
    return order


def test_files_are_found_in_the_order_in_which_eb_looks(tmp_path, eb_info, settings):
    path = write_recipe(tmp_path / "easyconfigs/d/demo", "patches = ['p.patch']")
    folders = [
        "easyconfigs/d/demo",
        "patches/d/demo",
        "robot",
        "robot/demo",
        "robot/d/demo",
        "installed",
        "sources/d/demo",
    ]
    places = [tmp_path / folder / "p.patch" for folder in folders]
    site = {"robot_paths": [f"{tmp_path}/robot"], "installed_recipes": [f"{tmp_path}/installed"]}
    assert order_of_discovery(path, places, eb_info, settings, source_paths=[f"{tmp_path}/sources"], **site) == places


def test_alt_location_looks_under_the_other_name_and_not_beside_the_recipe(tmp_path, eb_info, settings):
    path = write_recipe(tmp_path / "d/demo", "patches = [{'name': 'p.patch', 'alt_location': 'Other'}]")
    places = [tmp_path / "o/Other/p.patch", tmp_path / "d/demo/p.patch"]
    assert order_of_discovery(path, places, eb_info, settings) == places[:1]


def test_an_extension_looks_in_its_own_folders_first(tmp_path, eb_info, settings):
    path = write_recipe(tmp_path, "exts_list = [('e', '1', {'patches': ['p.patch']})]")
    places = [tmp_path / name for name in ("extensions/p.patch", "packages/p.patch", "p.patch")]
    assert order_of_discovery(path, places, eb_info, settings) == places


def test_a_name_cannot_lead_out_of_the_folders_that_are_searched(tmp_path, eb_info, settings):
    outside = tmp_path / "outside.patch"
    for name in ("../outside.patch", str(outside)):
        path = write_recipe(tmp_path / "repo", f"patches = [{name!r}]")
        assert order_of_discovery(path, [outside], eb_info, settings) == []


def test_a_checksum_may_come_from_checksums_json(tmp_path, eb_info, settings):
    recipe = read_recipe(write_recipe(tmp_path, "sources = ['s.tar']"), eb_info.vocabulary)
    write(tmp_path / "checksums.json", '{"s.tar": "%s"}' % ("a" * 64))
    assert FileFinder(recipe, eb_info.site, settings).checksum(recipe.main.sources[0]) == "a" * 64


def test_a_recipe_is_found_by_name_on_the_robot_path_and_a_typo_gets_a_suggestion(tmp_path, eb_info):
    path = write_recipe(tmp_path / "d/demo")
    write_recipe(tmp_path / "__archive__/d/demo", version="0.1")
    site = eb_info.site._replace(robot_paths=[str(tmp_path)])
    assert find_recipes(["demo-1.0.eb", str(tmp_path)], site) == [path]
    with pytest.raises(EbmendError, match=str(tmp_path)) as caught:
        find_recipes(["dmo-1.0.eb"], site)
    assert caught.value.hint == "did you mean demo-1.0.eb?"


@pytest.mark.parametrize("standing_in", [".", "docs", "easybuild/easyconfigs/z/zlib"])
def test_a_bare_name_means_the_repository_that_one_is_in(standing_in, tmp_path, eb_info, monkeypatch):
    own, installed, asked = (
        write_recipe(tmp_path / root / "d/demo") for root in ("repo/easybuild/easyconfigs", "installed", "asked")
    )
    for folder in (".git", standing_in):
        (tmp_path / "repo" / folder).mkdir(parents=True, exist_ok=True)
    monkeypatch.chdir(tmp_path / "repo" / standing_in)
    site = eb_info.site._replace(robot_paths=[str(installed.parents[2])], installed_recipes=[str(installed.parents[2])])
    assert find_recipes(["demo-1.0.eb"], site, to_edit=True)[0].resolve() == own
    assert find_recipes(["demo-1.0.eb"], site._replace(asked_paths=[str(asked.parents[2])])) == [asked]


def test_a_recipe_that_came_with_easybuild_is_edited_only_by_its_path(tmp_path, eb_info):
    path = write_recipe(tmp_path / "d/demo")
    site = eb_info.site._replace(robot_paths=[str(tmp_path)], installed_recipes=[str(tmp_path)])
    assert find_recipes(["demo-1.0.eb"], site) == find_recipes([str(path)], site, to_edit=True) == [path]
    with pytest.raises(EbmendError, match="part of EasyBuild's installation"):
        find_recipes(["demo-1.0.eb"], site, to_edit=True)


def test_a_home_that_is_sorted_by_letter_is_no_repository(tmp_path):
    at_home, in_repository = write_recipe(tmp_path / "home/a/alice"), write_recipe(tmp_path / "site/d/demo")
    assert RepositoryLayout.around(at_home).recipes == at_home.parent
    assert RepositoryLayout.around(in_repository.with_name("other.patch")).recipes == tmp_path / "site"
