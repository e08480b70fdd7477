"""Where a recipe's patches go. `EBMEND_TEST_LAYOUTS_WITH_EB=1` also has the real eb build each layout."""

import os
import re
from importlib import metadata

import pytest

from ebmend.patch.tree import TreeEntry
from ebmend.series.unpacked import BUILD_IN_INSTALL_DIR
from support.archives import tar_bytes, write_archive
from support.checking import change, series_of, verdicts_of
from support.recipes import write, write_recipe

ARCHIVES = {
    "demo.tar.gz": {"demo-1.0/f.txt": "one\n", "demo-1.0/src/s.txt": "one\n", "demo-1.0/dep/old.txt": "one\n"},
    "lib.tar.gz": {"lib-2/g.txt": "one\n", "lib-2/h.txt": ""},
    "lib.zip": {"lib-2/g.txt": "one\n", "lib-2/h.txt": ""},
    "dotted.tar": {"./lib-2/g.txt": "one\n", "./lib-2/h.txt": ""},
    "nested.tar": {"outer/.hidden": "", "outer/inner/f.txt": "one\n", "outer/inner/h.txt": ""},
    "flat.tar": {"f.txt": "two\n", "build/s.txt": "one\n"},
    "overlay.tar": {"demo-1.0/f.txt": "two\n"},
    "wrapped.zip": {"lib.tar.gz": tar_bytes({"lib-2/g.txt": "one\n"}, compression="gz")},
    "dos.tar": {"demo-1.0/g.txt": "one\r\n"},
    "linked.tar": {"top/real/s.txt": "one\n", "top/src": TreeEntry("link", None, b"real")},
}
PATCHES = {
    "f.patch": change("f.txt"),
    "again.patch": change("f.txt", "ONE", "UNO"),
    "s.patch": change("s.txt"),
    "src.patch": change("src/s.txt"),
    "g.patch": change("g.txt"),
    "lib.patch": change("lib-2/g.txt"),
    "old.patch": change("dep/old.txt"),
    "extra.patch": change("extra.txt"),
    "extra.txt": "one\n",
}
UNPACKER = """\
from easybuild.framework.extensioneasyblock import ExtensionEasyBlock


class Unpacker(ExtensionEasyBlock):
    def install_extension(self):
        super().install_extension(unpack_src=True)
"""


def main(patches, *sources, **more):
    return {"sources": list(sources or ["demo.tar.gz"]), "patches": patches, **more}


def second(patch, command, name="lib.tar.gz"):
    return main([patch], "demo.tar.gz", {"filename": name, "extract_cmd": command})


def bundle(*components):
    listed = [(f"part{number}", "1", options) for number, options in enumerate(components)]
    return {"easyblock": "Bundle", "default_easyblock": "Tarball", "components": listed}


def extension(options, **more):
    return main([], exts_defaultclass="Unpacker", exts_list=[("lib", "2", options)], **more)


LAYOUTS = {
    "patch on a patch": (main(["f.patch", "again.patch"]), "clean clean"),
    "same patch twice": (main(["f.patch", "f.patch"]), "clean already-applied"),
    "failure in the middle": (main(["again.patch", "f.patch", "src.patch"]), "failed clean clean"),
    "given level": (main([("f.patch", 0)]), "failed"),
    "single folders are entered": (main(["f.patch"], "nested.tar"), "clean"),
    "start_dir does not move patches": (main(["s.patch"], start_dir="src"), "failed"),
    "folder behind a link": (main(["src.patch"], "linked.tar"), "clean"),
    "sourcepath": (main([("s.patch", "src")]), "clean"),
    "sourcepath that repeats the top": (main([("s.patch", "demo-1.0/src")]), "clean"),
    "sourcepath that is absent": (main([("s.patch", "source")]), "failed"),
    "sourcepath called build": (main([("s.patch", "build")], "flat.tar"), "clean"),
    "sourcepath with a template": (main([("s.patch", "%(builddir)s/demo-1.0/src")]), "clean"),
    "sourcepath upwards": (main([("lib.patch", "..")], "demo.tar.gz", "lib.zip"), "clean"),
    "second source is not at the top": (main(["g.patch"], "demo.tar.gz", "lib.tar.gz"), "failed"),
    "second source overwrites": (main(["f.patch"], "demo.tar.gz", "overlay.tar"), "failed"),
    "copy into a folder": (main([("extra.txt", "."), "extra.patch"]), "copied clean"),
    "copy under a new name": (main([{"name": "extra.txt", "copy": "new/g.txt"}, ("g.patch", "new")]), "copied clean"),
    "unpack_options": (main([("lib.patch", "..")], "lib.tar.gz", unpack_options="--no-same-owner"), "clean"),
    "stripped": (main(["g.patch"], "demo.tar.gz", "lib.tar.gz", unpack_options="--strip-components=1"), "clean"),
    "tar into a folder": (second(("g.patch", "dep"), "tar xf %s -C demo-1.0/dep --strip-components 1"), "clean"),
    "leading dot counts": (second("lib.patch", "tar xf %s -C demo-1.0 --strip-components 1", "dotted.tar"), "clean"),
    "unzip into a folder": (second("lib.patch", "unzip -q %s -d demo-1.0", "lib.zip"), "clean"),
    "mv to a new name": (second(("g.patch", "new"), "tar xf %s && mv lib-2 demo-1.0/new"), "clean"),
    "mv into a folder": (second(("g.patch", "dep/lib-2"), "tar xf %s && mv lib-2 demo-1.0/dep"), "clean"),
    "mv after rm": (second(("g.patch", "dep"), "rm -r demo-1.0/dep && tar xf %s && mv lib-2 demo-1.0/dep"), "clean"),
    "rm removes": (second("old.patch", "rm -r demo-1.0/dep && tar xf %s"), "failed"),
    "cp after mkdir": (second(("extra.patch", "new"), "mkdir demo-1.0/new && cp %s $_", "extra.txt"), "clean"),
    "pipe into tar": (second("lib.patch", "gunzip -c %s | tar -xf - -C demo-1.0"), "clean"),
    "tar in a zip": (second("lib.patch", "cd demo-1.0 && unzip -p %s | tar -xzvf -", "wrapped.zip"), "clean"),
    "wildcards": (second(("g.patch", "dep"), "tar xf %s && mv lib-*/* demo-*/dep"), "clean"),
    "cp after tar": (second("g.patch", "tar xf %s && cp -a lib-2/g.txt demo-1.0"), "clean"),
    "line endings stripped": (
        second("g.patch", r"""tar xf %s && find . -type f -exec sed -i 's/\r$//' {} +""", "dos.tar"),
        "clean",
    ),
    "component": (bundle(main(["f.patch"], start_dir="demo-1.0")), "clean"),
    "component in a subfolder": (bundle(main(["s.patch"], start_dir="demo-1.0/src")), "clean"),
    "component without start_dir": (bundle(main(["f.patch"])), "failed"),
    "component in another's sources": (
        bundle(main([], start_dir="demo-1.0"), main(["s.patch"], "lib.tar.gz", start_dir="demo-1.0/src")),
        "clean",
    ),
    "components that share a source": (
        bundle(main(["f.patch"], start_dir="demo-1.0"), main(["again.patch"], start_dir="demo-1.0")),
        "clean clean",
    ),
    "component with the bundle's unpack_options": (
        bundle(main(["f.patch"])) | {"unpack_options": "--strip-components=1"},
        "clean",
    ),
    "extension": (extension(main(["g.patch"], "lib.tar.gz")), "clean"),
    "extension does not see the main sources": (extension(main(["f.patch"], "lib.tar.gz")), "failed"),
    "extension without a source": (extension({"nosource": True, "patches": ["s.patch"]}, start_dir="src"), "clean"),
}


@pytest.fixture
def recipe(tmp_path):
    for name, files in ARCHIVES.items():
        write_archive(tmp_path / name, files)
    for name, text in PATCHES.items():
        write(tmp_path / name, text)

    def write_with(easyblock="Tarball", **parameters):
        body = "".join(f"{name} = {value!r}\n" for name, value in parameters.items())
        return write_recipe(tmp_path, body, easyblock=easyblock)

    return write_with


@pytest.fixture
def check(recipe, eb_info, settings):
    return lambda parameters, **scope: series_of(recipe(**parameters), eb_info, settings, **scope)


@pytest.mark.slow
@pytest.mark.parametrize("name", LAYOUTS)
def test_patch_goes_where_eb_puts_it(name, check):
    parameters, expected = LAYOUTS[name]
    assert verdicts_of(check(parameters)) == expected.split()


if os.environ.get("EBMEND_TEST_LAYOUTS_WITH_EB"):  # a few seconds for each

    @pytest.mark.parametrize("name", LAYOUTS)
    def test_real_eb_agrees(name, recipe, ebmend, tmp_path):
        parameters, expected = LAYOUTS[name]
        path = recipe(**parameters)
        options = ["--skip-sanity-check", f"--include-easyblocks={write(tmp_path / 'generic/unpacker.py', UNPACKER)}"]
        run = ebmend("build", path, "--offline", "--prefix", tmp_path / "eb", "--", *options)
        applies = set(expected.split()) <= {"clean", "copied"}
        assert (run.code == 0) == applies, run.out + run.err
        assert applies or "patch" in run.out.rpartition("demo-1.0.eb")[2]


def test_patch_of_an_extension_carries_its_name(check):
    (patch,) = check(extension(main(["f.patch"], "lib.tar.gz"))).patches
    assert (patch.part, patch.verdict) == ("lib", "failed")


def test_patch_that_the_easyblock_of_an_extension_ignores_gets_a_warning(check):
    options = main(["g.patch"], "lib.tar.gz")
    assert not check(extension(options)).patches[0].warnings
    assert "never applies" in check(extension(options | {"easyblock": "Tarball"})).patches[0].warnings[0].message


def test_python_extension_is_unpacked_with_its_own_options(check):
    options = main(["g.patch"], "lib.tar.gz", unpack_options="--exclude=g.txt")
    assert verdicts_of(check({"easyblock": "PythonBundle", "exts_list": [("lib", "2", options)]})) == ["unchecked"]
    assert verdicts_of(check(extension(options))) == ["clean"]


@pytest.mark.parametrize(
    "command", ["touch ran && tar xf %s", "tar xf %s; touch ran", "tar xf %s -C ..", "tar xf %s --to-command=true"]
)
def test_extract_cmd_that_does_more_than_unpack_is_not_run(command, check, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (patch,) = check(main(["f.patch"], {"filename": "demo.tar.gz", "extract_cmd": command})).patches
    assert (patch.verdict, (tmp_path / "ran").exists()) == ("unchecked", False)
    assert "--source" in patch.problems[0].hint


def test_absent_second_source_leaves_only_the_patches_that_could_need_it_unchecked(check):
    series = check(main(["f.patch", "g.patch", ("f.patch", 1)], "demo.tar.gz", "absent.tar.gz"))
    assert verdicts_of(series) == ["clean", "unchecked", "already-applied"]


def test_absent_source_of_another_component_does_not_hide_a_failure(check):
    series = check(bundle(main([], "absent.tar.gz"), main(["g.patch"], start_dir="demo-1.0")))
    assert verdicts_of(series) == ["failed"]


def test_missing_patch_does_not_stop_the_series(check):
    assert verdicts_of(check(main(["absent.patch", "f.patch"]))) == ["missing", "clean"]


def test_sourcepath_outside_the_build_folder_is_not_followed(check, tmp_path):
    write(tmp_path / "f.txt", "one\n")
    assert verdicts_of(check(main([("f.patch", str(tmp_path)), ("f.patch", "../../..")]))) == ["unchecked"] * 2


def test_patch_on_installed_files_is_unchecked_or_left_out(check):
    parameters = main(["f.patch"], postinstallpatches=["src.patch", ("extra.txt", "bin")])
    assert verdicts_of(check(parameters)) == ["clean", "unchecked", "copied"]
    assert verdicts_of(check(parameters, post_install=False)) == ["clean"]


def test_name_that_eb_does_not_take_for_a_patch_fails(check, tmp_path):
    write(tmp_path / "f.diff", change("f.txt"))
    assert verdicts_of(check(main(["f.diff", ("f.diff", 1)]))) == ["failed", "clean"]


def test_recipe_without_sources_cannot_be_patched(check):
    assert verdicts_of(check({"patches": ["f.patch"]})) == ["failed"]


@pytest.mark.parametrize("name", ["checkout", ".hidden", "easybuild"])
def test_folder_stands_in_for_the_first_source_and_is_not_changed(name, check, tmp_path):
    file = write(tmp_path / name / "f.txt", "one\n")
    assert verdicts_of(check(main(["f.patch"], "absent.tar.gz"), source=file.parent)) == ["clean"]
    assert file.read_text() == "one\n"


def test_easyblock_with_its_own_patch_step_is_noted(check):
    assert "own patch step" in check(main(["f.patch"], easyblock="Bundle")).notes[0]


@pytest.mark.parametrize("sources", [["demo.tar.gz"], []], ids=["with-sources", "crates-only"])
def test_crate_that_a_patch_names_is_unpacked_and_no_other(sources, check, tmp_path):
    write_archive(tmp_path / "sources/c/crates.io/lib-2.0.tar.gz", {"lib-2.0/g.txt": "one\n", "lib-2.0/h.txt": ""})
    patches = [("g.patch", "../easybuild_vendor/lib-2.0")] if sources else ["g.patch"]
    crates = [("lib", "2.0"), ("absent", "1.0")]
    parameters = {"easyblock": "Cargo", "sources": sources, "crates": crates, "patches": [*patches, "extra.patch"]}
    assert verdicts_of(check(parameters)) == ["clean", "failed"]


def test_install_folder_is_the_build_folder_of_an_easyblock_that_builds_there(check):
    parameters = second("lib.patch", "tar xf %s -C %(installdir)s/demo-1.0")
    assert verdicts_of(check(parameters | {"easyblock": "EB_OpenFOAM"})) == ["clean"]
    assert verdicts_of(check(parameters)) == ["unchecked"]


def test_easyblocks_that_build_in_the_install_folder_are_known():
    texts = [file.read_text() for file in metadata.files("easybuild-easyblocks") if file.match("easyblocks/*/*.py")]
    always = [text for text in texts if "\n        self.build_in_installdir = True" in text]
    assert {re.search(r"^class (\w+)", text, re.M)[1] for text in always} - {"EB_tbb"} == BUILD_IN_INSTALL_DIR


@pytest.mark.parametrize(("name", "words"), [("plain.tar.gz", "not compressed"), ("demo.data", "that ending")])
def test_archive_that_eb_would_refuse_for_its_name_is_noted(name, words, check, tmp_path):
    write(tmp_path / name, tar_bytes(ARCHIVES["demo.tar.gz"]))
    assert words in check(main(["f.patch"], name)).notes[0]
    assert not check(main(["f.patch"], {"filename": name, "extract_cmd": "tar xf %s"})).notes


def test_moves_without_end_are_not_followed(check):
    (patch,) = check(second("g.patch", "tar xf %s" + " && mv lib-2 x && mv x lib-2" * 200)).patches
    assert (patch.verdict, "too often" in patch.problems[-1].message) == ("unchecked", True)


def test_malformed_patch_on_installed_files_fails(check, tmp_path):
    write(tmp_path / "bad.patch", "not a patch\n")
    assert verdicts_of(check(main([], postinstallpatches=["bad.patch"]))) == ["failed"]
