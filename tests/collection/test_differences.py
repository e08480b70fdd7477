"""`ebmend diff`"""

import pytest

from ebmend import api
from ebmend.errors import EbmendError
from support.collections import add_recipe
from support.recipes import write


def changes(root, old, new, **more):
    paths = add_recipe(root, "app", "2.0", body=new, **more), add_recipe(root, "app", "1.0", body=old)
    return [(found.kind, found.name, found.old, found.new) for found in api.diff(*paths).differences][1:]


def test_layout_checksums_and_the_version_inside_values_are_no_difference(root):
    old = f"sources = ['app-1.0.tar']\nchecksums = ['{'a' * 64}']\n"
    old += "configopts = '--a  --b'\nlocal_x = 1\nskipsteps = ['x']"
    new = f"# New.\nskipsteps = ('x',)\nconfigopts = '--a '\nconfigopts += '--b'\nchecksums = ['{'b' * 64}']\n"
    assert changes(root, old, new + "sources = ['%(name)s-%(version)s.tar']") == []


def test_only_the_words_items_and_keys_that_differ_are_given(root):
    old = "configopts = '--a --b --c'\nsanity_check_paths = {'files': ['x', 'y'], 'dirs': []}\nruntest = True"
    new = "configopts = '--a --c --d'\nsanity_check_paths = {'dirs': [], 'files': ['y', 'z']}\nruntest = False"
    assert [found[1:] for found in changes(root, old, new)] == [
        ("configopts", "--b", None),
        ("configopts", None, "--d"),
        ("sanity_check_paths['files']", "'x'", None),
        ("sanity_check_paths['files']", None, "'z'"),
        ("runtest", "True", "False"),
    ]


def test_dependencies_extensions_and_patches(root):
    old = "dependencies = [('zlib', '1'), ('xz', '1')]\nexts_list = [('e', '1')]\n"
    old += "patches = ['app-1.0_fix.patch', 'gone.patch', 'same.patch']"
    new = "exts_list = [('e', '2', {'patches': ['e.patch']})]\npatches = ['app-2.0_fix.patch', 'same.patch']"
    assert changes(root, old, new, dependencies=[("zlib", "2")], build=[("xz", "1")]) == [
        ("dependency", "zlib", "1", "2"),
        ("dependency", "xz", "1", None),
        ("build dependency", "xz", None, "1"),
        ("extension", "e", "1", "2"),
        ("patch", "re-made", "app-1.0_fix.patch", "app-2.0_fix.patch"),
        ("patch", "gone.patch", "", None),
        ("patch", "e: e.patch", None, ""),
    ]


def test_another_checksum_for_the_same_source_is_a_difference(root):
    body = "sources = ['a.tar']\nchecksums = ['%s']"
    paths = [add_recipe(root, "app", "1", f"foss/202{n}a", body=body % (n * 64)) for n in "54"]
    assert api.diff(*paths).differences[-1].name == "checksum of a.tar"


def test_the_nearest_recipe_is_the_likely_predecessor(root, ebmend):
    for version, toolchain, suffix in [("1", "foss/2024a", ""), ("2", "foss/2024a", ""), ("2", "intel/2024a", ""),
                                       ("2", "foss/2025a", "-CUDA-12"), ("3", "foss/2025a", "")]:  # fmt: skip
        add_recipe(root, "app", version, toolchain, suffix=suffix)
    old, new, *rest = ebmend("diff", add_recipe(root, "app", "2", "foss/2025a")).out.splitlines()
    assert old.startswith("old: ") and old.endswith("app-2-foss-2024a.eb")
    assert new.startswith("new: ") and new.endswith("app-2-foss-2025a.eb")
    assert rest == ["recipe", "  ~ toolchain foss/2024a -> foss/2025a"]


def test_a_sites_copy_is_compared_with_the_recipe_that_it_hides(root, tmp_path):
    original = add_recipe(root, "app", "1")
    copy = write(tmp_path / "site" / original.name, original.read_text() + "maxparallel = 2\n")
    assert api.diff(copy, options=api.Options(robot_paths=f"{copy.parent}:{root}")).other == original
    with pytest.raises(EbmendError, match="no other recipe of app"):
        api.diff(original)
