"""`missing-build-file` and `unknown-configure-option`, and what `port` says of a compiled part."""

import subprocess
import sys

import pytest

from ebmend import api
from ebmend.series.unpacked import UnpackedSources
from support.archives import settled, write_archive
from support.recipes import sha256, write, write_recipe

RULES = ("missing-build-file", "unknown-configure-option")
CONFIGURE = """#! /bin/sh
ac_user_opts='
enable_option_checking
enable_shared
enable_c__17
with_zlib
with_readline
'
echo "$as_me: WARNING: unrecognized options: $ac_unrecognized_opts" >&2
"""
NO_CONFIGURE = {"skipsteps": ["configure"]}
SED = "sed -i s/a/b/ gone.c && "


def archive(folder, stem, files):
    files = files if isinstance(files, dict) else dict.fromkeys(files, "a\n")
    return write_archive(folder / f"{stem}.tar.gz", {f"{stem}/{n}": t for n, t in {"README": "", **files}.items()})


def recipe(folder, easyblock="ConfigureMake", **options):
    options = {"sources": ["demo-%(version)s.tar.gz"], **options}
    return write_recipe(folder, "".join(f"{name} = {v!r}\n" for name, v in options.items()), easyblock=easyblock)


def findings(path, **arguments):
    return [found for found in api.check(path, **arguments).findings if found.rule in RULES]


@pytest.fixture
def check(tmp_path):
    def run(files, easyblock="ConfigureMake", **options):
        archive(tmp_path, "demo-1.0", files)
        return [f"{found.message}; {found.hint}" for found in findings(recipe(tmp_path, easyblock, **options))]

    return run


@pytest.mark.parametrize(
    ("files", "easyblock", "options", "lacking", "hint"),
    [
        (["CMakeLists.txt"], "ConfigureMake", {}, "configure", "CMakeMake"),
        (["configure.ac", "CMakeLists.txt"], "ConfigureMake", {}, "configure", "autoreconf -fi"),
        (["src/configure"], "ConfigureMake", {"preconfigopts": "export A=1 && "}, "configure", "`start_dir`"),
        (["a/configure", "b/configure"], "ConfigureMake", {}, "configure", "how this release is built"),
        (["Makefile"], "MakeCp", {"with_configure": True}, "configure", "skipsteps"),
        (["configure"], "ConfigureMake", {"configure_cmd_prefix": "unix/"}, "unix/configure", "`configure_cmd`"),
        (["configure", "src/a.c"], "ConfigureMake", {"start_dir": "src"}, "configure", "how this release is built"),
        (["configure"], "ConfigureMake", {"start_dir": "src"}, "src", "correct `start_dir`"),
        (["CMakeLists.txt"], "ConfigureMake", NO_CONFIGURE, "Makefile", "let its configure step run"),
        (["configure"], "MakeCp", {"buildopts": 'all CC="$CC" P=%(installdir)s'}, "Makefile", "ConfigureMake"),
        (["meson.build"], "CMakeNinja", {"configopts": "-DA='b;c'"}, "CMakeLists.txt", "MesonNinja"),
        (["cmake/CMakeLists.txt"], "CMakeMakeCp", {}, "CMakeLists.txt", "`srcdir`"),
        (["CMakeLists.txt"], "CMakeMake", {"srcdir": "%(start_dir)s/c"}, "c/CMakeLists.txt", "correct `srcdir`"),
        (["configure"], "MesonNinja", {}, "meson.build", "ConfigureMake"),
        (["configure"], "ConfigureMake", {"preconfigopts": SED + "autoreconf && "}, "gone.c", "drop the `sed`"),
        (["Makefile"], "MakeCp", {"prebuildopts": ["", SED]}, "gone.c", "drop the `sed`"),
        (["CMakeLists.txt", "gone.c"], "CMakeMake", {"preconfigopts": SED}, "gone.c", "write %(start_dir)s/gone.c"),
        (["meson.build"], "MesonNinja", {"preconfigopts": "sed -i 1d %(start_dir)s/a && "}, "a", "drop the `sed`"),
    ],
)
def test_a_file_that_the_build_needs_first_is_missed(check, files, easyblock, options, lacking, hint):
    [said] = check(files, easyblock, **options)
    assert f" no {lacking}; " in said and hint in said


@pytest.mark.parametrize(
    ("files", "easyblock", "options"),
    [
        (["configure"], "ConfigureMake", {"start_dir": "demo-1.0"}),
        (["src/configure"], "ConfigureMake", {"start_dir": "src"}),
        ([], "ConfigureMake", {"preconfigopts": "./autogen.sh && "}),
        ([], "ConfigureMake", {"preconfigopts": "cd src && " + SED}),
        ([], "ConfigureMake", {"configure_cmd_prefix": "./bootstrap; "}),
        ([], "ConfigureMake", {"configure_cmd": "qmake"}),
        ([], "ConfigureMake", {"configopts": "|| true"}),
        ([], "ConfigureMake", {"skipsteps": ["configure", "build"], "preinstallopts": SED}),
        ([], "ConfigureMake", {"start_dir": "%(installdir)s/src"}),
        ([], "ConfigureMake", {"sources": ["demo-1.0.tar.gz", "absent.tar.gz"]}),
        ([], "ConfigureMake", {"sources": [{"filename": "demo-1.0.tar.gz", "extract_cmd": "unpack %s"}]}),
        ([], "ConfigureMake", {"patches": ["absent.patch"]}),
        ([], "Tarball", {}),
        (["GNUmakefile"], "MakeCp", {"preconfigopts": SED}),
        (["Makefile.sh"], "MakeCp", {}),
        (["demo.c"], "MakeCp", {"buildopts": "demo"}),
        ([], "MakeCp", {"buildopts": "-C src"}),
        ([], "MakeCp", {"build_cmd": "./build.sh"}),
        ([], "MakeCp", {"prebuildopts": "export MAKEFLAGS=-Csrc && "}),
        ([], "CMakeMake", {"configopts": "-S ../demo-1.0/src"}),
        ([], "CMakeMake", {"srcdir": "$PWD/src"}),
        (["c/CMakeLists.txt"], "CMakeMake", {"srcdir": "%(builddir)s/demo-1.0/c"}),
        (["CMakeLists.txt", "a"], "CMakeMake", {"preconfigopts": "sed -i 1d ../demo-1.0/a && "}),
        (["CMakeLists.txt", "gone.c"], "CMakeMake", {"preconfigopts": SED, "separate_build_dir": False}),
        ([], "MesonNinja", {"build_dir": "../src"}),
        (["configure"], "ConfigureMake", {"prebuildopts": SED}),
        (["configure"], "ConfigureMake", {"preconfigopts": SED + "ls || true && "}),
        (["configure"], "ConfigureMake", {"preconfigopts": "sed -i 1d gone.c; "}),
        (["configure"], "ConfigureMake", {"preconfigopts": "sed -i.0 1d README && sed -i 1d README.0 && "}),
        (["configure"], "ConfigureMake", {"preconfigopts": ["touch gone.c && ", SED], "buildininstalldir": True}),
    ],
)
def test_nothing_is_said_of_a_build_that_may_pass(check, files, easyblock, options):
    assert check(files, easyblock, **options) == []


def test_an_unknown_option_gets_the_nearest_known_one(check):
    options = ["--enable-c++17 --with-zlib=%(installdir)s CFLAGS='-O2 --with-no'", "--without-readlin --disable-zlib"]
    said = check({"configure": CONFIGURE}, configopts=[*options, "--disable-shared --with-ftp=yes"])
    assert [(text.split()[8], text.rpartition("; ")[2]) for text in said] == [
        ("--without-readlin,", "did you mean --without-readline?"),
        ("--disable-zlib,", "did you mean --without-zlib?"),
        ("--with-ftp,", "drop it, or see `./configure --help`"),
    ]


@pytest.mark.parametrize(
    ("script", "options"),
    [
        (CONFIGURE + "enable_option_checking=no\n", {}),
        ("#!/bin/sh\n", {}),
        (CONFIGURE, {"unrecognized_configure_options": "warn"}),
        (CONFIGURE, {"configopts": "--with-ftp --disable-option-checking"}),
        (CONFIGURE, {"configopts": "&& sub/configure --with-ftp"}),
        (CONFIGURE, {"configopts": "$(flags --with-ftp )"}),
        (CONFIGURE, {"preconfigopts": "autoreconf -fi && "}),
        (CONFIGURE, {"preconfigopts": "sed -i s/zlib/ftp/ configure && "}),
    ],
)
def test_an_option_passes_if_the_script_may_accept_it(check, script, options):
    assert check({"configure": script}, **{"configopts": "--with-ftp", **options}) == []


def test_a_checkout_may_lack_the_configure_script_of_its_releases(tmp_path):
    release = archive(tmp_path, "demo-1.0", ["configure.ac"])
    assert [found.severity for found in findings(recipe(tmp_path))] == ["error"]
    assert [found.severity for found in findings(recipe(tmp_path), source=release)] == ["warning"]


def test_the_sources_count_as_the_patches_leave_them(check, tmp_path):
    write(tmp_path / "ftp.patch", "--- a/configure\n+++ b/configure\n@@ -6 +6 @@\n-with_zlib\n+with_ftp\n")
    write(tmp_path / "Makefile", "all:\n")
    [said] = check({"configure": CONFIGURE}, patches=["ftp.patch"], configopts="--with-ftp --with-zlib")
    assert "--with-zlib" in said
    assert check([], "MakeCp", patches=[("Makefile", ".")]) == []


def test_a_folder_that_stands_in_for_the_archive_may_have_any_name(tmp_path):
    source = write(tmp_path / "checkout/CMakeLists.txt", "").parent
    assert findings(recipe(tmp_path, "CMakeMake", srcdir="%(builddir)s/demo-1.0"), source=source) == []
    assert findings(recipe(tmp_path, "CMakeMake", start_dir="demo-1.0"), source=source) == []
    assert [found.rule for found in findings(recipe(tmp_path), source=source)] == ["missing-build-file"]


def test_a_component_is_checked_unless_it_shares_its_folder(tmp_path):
    def components(*listed):
        specs = {"sources": ["%(name)s-1.tar.gz"], "start_dir": "%(name)s-1"}
        options = {"default_easyblock": "ConfigureMake", "default_component_specs": specs, "components": [*listed]}
        return [found.message for found in findings(recipe(tmp_path, "Bundle", sources=[], **options))]

    archive(tmp_path, "a-1", ["configure"])
    archive(tmp_path, "b-1", ["configure.ac"])
    assert components(("a", "1"), ("b", "1")) == ["the configure step fails, as the sources of b have no configure"]
    assert components(("b", "1", {"preconfigopts": "autoreconf && "}), ("b", "1")) == []


def test_a_second_check_opens_no_archive_and_a_changed_recipe_is_read_anew(tmp_path, monkeypatch):
    settled(archive(tmp_path, "demo-1.0", {"configure": CONFIGURE}))
    first = findings(path := recipe(tmp_path, configopts="--with-ftp"))
    with monkeypatch.context() as patched:
        patched.setattr(UnpackedSources, "open_archive", lambda *_: pytest.fail("it was opened"))
        assert [found.line for found in first] == [8] and findings(path) == first
    assert findings(recipe(tmp_path, configopts="--with-zlib")) == []


@pytest.mark.slow
@pytest.mark.parametrize(("easyblock", "is_imported"), [("EB_PyTorch", False), ("ConfigureMake", True)])
def test_only_a_generic_easyblock_pays_for_the_import(tmp_path, easyblock, is_imported):
    archive(tmp_path, "demo-1.0", [])
    code = "import sys; from ebmend import api; api.check(sys.argv[1]); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code, recipe(tmp_path, easyblock)], text=True).split()
    assert ("ebmend.requirements.build_plan" in modules) == is_imported


@pytest.mark.slow
@pytest.mark.parametrize(
    ("has_old", "noted"), [(True, ["s/old/x/", "s,dir,%(installdir)s,", "1d"]), (False, ["s/old/x/", "s/never/x/"])]
)
def test_port_warns_of_the_build_and_notes_a_sed_that_has_become_idle(tmp_path, ebmend, has_old, noted):
    old = archive(tmp_path, "demo-1.0", {"configure": CONFIGURE, "a.c": "old\nkept\ndir\n", "b.c": "b\n"})
    archive(tmp_path, "demo-2.0", {"configure": CONFIGURE.replace("with_zlib", "with_z"), "a.c": "new\nkept\n"})
    scripts = ("s/old/x/", "s/kept/x/", "s/never/x/", "'s,dir,%(installdir)s,'")
    seds = {"preconfigopts": "".join(f"sed -i {s} a.c && " for s in scripts), "prebuildopts": "sed -i 1d b.c && "}
    path = recipe(tmp_path, checksums=[sha256(old)], configopts="--with-zlib", **seds)
    if not has_old:
        old.unlink()
    done = ebmend("port", path, "--to=2.0", "--offline", "--format=json").json
    assert [found["rule"] for found in done["findings"]] == ["unknown-configure-option"]
    assert sorted(note.split()[2].strip("'") for note in done["notes"] if "matches nothing" in note) == sorted(noted)
