"""The edit that mend chooses for a failure before the tests. No build is needed to choose one."""

import pytest

from ebmend.mend.edits.includes import with_include
from ebmend.mend.edits.propose import EditProposer, failures_in
from ebmend.mend.propose import MendOptions
from ebmend.patchgen.header import PatchMetadata
from ebmend.progress import SILENT
from ebmend.report.model import Cause
from ebmend.series.changes import PendingChanges
from ebmend.series.membership import EditSession
from support.archives import write_archive
from support.collections import add_recipe, add_toolchains
from support.recipes import write

CORE = "GCCcore/14.2.0"
NO_HEADER = "a.c:1:10: fatal error: zork.h: No such file or directory"
COMMON = "/usr/bin/ld: b.o:(.bss+0x0): multiple definition of `v'; a.o:(.bss+0x0): first defined here"
POINTER = "a.c:3:5: error: passing argument 1 of 'f' from incompatible pointer type [-Wincompatible-pointer-types]"
CODE = "".join(f"int filler{n};\n" for n in range(20)) + "int answer = OLD_ZERO;\nint last;\n"
UNDECLARED = "src/a.c:21:14: error: 'OLD_ZERO' undeclared here (not in a function)"
FIX = "--- a/src/a.c\n+++ b/src/a.c\n@@ -20,3 +20,3 @@\n int filler19;\n"
FIX += "-int answer = OLD_ZERO;\n+int answer = 0;\n int last;\n"
FAR = "--- a/src/a.c\n+++ b/src/a.c\n@@ -1,3 +1,3 @@\n int filler0;\n-int filler1;\n+long filler1;\n int filler2;\n"


@pytest.fixture
def root(tmp_path):
    return add_toolchains(tmp_path / "my repo/easyconfigs")


@pytest.fixture
def mend(eb_info, settings):
    def run(path, headline, kind="compile", step="build", part=None, **options):
        session = EditSession(eb_info, settings, PendingChanges())
        proposer = EditProposer(session, path, MendOptions(PatchMetadata(), **options), None, 8, SILENT)
        headlines = [headline] if isinstance(headline, str) else headline
        proposer.run(failures_in([Cause(kind, text, None, None, step=step, part=part) for text in headlines]))
        session.changes.commit()
        return [edit.action for edit in proposer.edits] + [leftover.reason for leftover in proposer.leftovers]

    return run


def having(*paths):
    return f"sanity_check_paths = {{'files': {list(paths)}, 'dirs': []}}"


def with_sources(root, version, files, toolchain="system", easyblock="ConfigureMake", body="", **patches):
    archive = f"demo-{version}.tar.gz"
    path = add_recipe(root, "demo", version, toolchain, body=f"sources = [{archive!r}]\n{body}")
    write_archive(path.parent / archive, {f"demo-{version}/{name}": text for name, text in files.items()})
    names = [write(path.parent / f"demo-{version}_{topic}.patch", text).name for topic, text in patches.items()]
    return write(path, path.read_text().replace("'Bundle'", repr(easyblock)) + f"patches = {names}\n" * bool(names))


def test_a_dependency_gets_the_generations_version_and_a_comment(root, mend):
    for version, toolchain in (("1", "GCCcore/13.3.0"), ("2", CORE)):
        add_recipe(root, "Grue", version, toolchain, body=having("include/zork.h"))
    path = add_recipe(root, "demo", "1", "foss/2025a")
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert mend(path, NO_HEADER) == ["add ('Grue', '2') to dependencies"]
    assert b"\r\n\r\ndependencies = [\r\n    ('Grue', '2'),  # for the header zork.h\r\n]\r\n" in path.read_bytes()
    assert mend(path, NO_HEADER) == ["Grue provides the header zork.h, and the recipe loads it already"]


def test_of_several_providers_none_is_chosen_and_none_that_makes_a_cycle(root, mend):
    path = add_recipe(root, "demo", "1", CORE)
    before = path.read_text()
    add_recipe(root, "Grue", "2", CORE, [("demo", "1")], body=having("include/zork.h"))
    assert mend(path, NO_HEADER) == ["Grue provides the header zork.h, but needs demo itself"]
    add_recipe(root, "Troll", "3", CORE, body=having("include/zork.h"))
    assert mend(path, NO_HEADER) == ["('Grue', '2'), ('Troll', '3') each provide the header zork.h; add the right one"]
    assert path.read_text() == before


def test_a_build_dependency_that_the_sanity_check_needs_is_moved(root, mend):
    add_recipe(root, "Grue", "2", CORE, body=having("lib/libzork.so"))
    path = add_recipe(root, "demo", "1", CORE, build=[("binutils", "2.42"), ("Grue", "2")])
    mend(path, "Sanity check failed: Library libzork.so.1 not found for /x/bin/demo", "sanity-check", "sanitycheck")
    build, _, run = path.read_text().partition("\ndependencies")
    assert "Grue" not in build and "('Grue', '2')," in run


def extensions(*entries):
    return "exts_defaultclass = 'RPackage'\nexts_list = [\n" + "".join(f"    {entry},\n" for entry in entries) + "]"


def test_extensions_are_reordered_or_copied_from_another_recipe(root, mend):
    late, rare = "('late', '1', {\n        'checksums': ['a' * 64],\n    })", "('rare', '7', {'checksums': ['bb']})"
    add_recipe(root, "app", "1", CORE, body=extensions(rare))
    path = add_recipe(root, "demo", "1", CORE, body=extensions("('first', '1')", "('needy', '1')", late))
    headline = "ERROR: dependencies 'late', 'rare', 'nobodys' are not available for package 'needy'"
    assert mend(path, headline, "missing-dependency", "extensions", "needy") == [
        "move late before needy",
        "add the extension rare 7",
        "no recipe for GCCcore/14.2.0 is known to provide the R package nobodys",
    ]
    text = path.read_text()
    assert sorted(["first", "late", "rare", "needy"], key=lambda name: text.index(f"('{name}'")) == [
        *("first", "late", "rare", "needy")
    ]
    assert late in text and "'checksums': ['bb']" in text


def test_only_a_patch_that_bears_on_the_error_is_borrowed(root, mend):
    with_sources(root, "0.9", {"src/a.c": CODE}, far=FAR, zero=FIX)
    path = with_sources(root, "1", {"src/a.c": CODE})
    assert mend(path, UNDECLARED) == ["add the patch demo-0.9_zero.patch"]
    assert "zero.patch" in path.read_text() and "far" not in path.read_text()


def test_a_patch_for_the_condition_above_an_error_directive_is_borrowed(root, mend):
    files = {"a.c": f"#if OLD\n{CODE}#else\n#error port me\n#endif\n"}
    with_sources(root, "0.9", files, new="--- a/a.c\n+++ b/a.c\n@@ -1,2 +1,2 @@\n-#if OLD\n+#if NEW\n int filler0;\n")
    path = with_sources(root, "1", files)
    assert mend(path, "a.c:25:2: error: #error port me") == ["add the patch demo-0.9_new.patch"]


def test_a_patch_that_quotes_the_error_is_borrowed_and_ported(root, mend):
    quoting = "Fixes: multiple definition of `v'; a.o:(.bss+0x0): first defined here\n"
    with_sources(root, "0.9", {"src/a.c": CODE}, zero=quoting + FIX)
    path = with_sources(root, "1", {"src/a.c": CODE.replace("int last", "long last")})
    assert mend(path, COMMON, "link") == ["add the patch demo-1_zero.patch"]
    assert " long last;" in (path.parent / "demo-1_zero.patch").read_text()


@pytest.mark.slow
def test_one_patch_includes_a_header_in_each_file_that_lacks_it(root, mend, ebmend):
    files = {"a.cc": "#include <map>\nuint8_t a;\n", "x/b.h": "uint32_t b;\n", "y/b.h": ""}
    path = with_sources(root, "1", files)
    errors = "../a.cc:2:1: error: 'uint8_t' does not", "/b/demo-1/x/b.h:1:1: error: 'uint32_t' does not"
    elsewhere = "/usr/include/a.cc:1:1: error: 'optional' in namespace 'std' does not"
    actions = mend(path, [f"{error} name a type" for error in (*errors, elsewhere)])
    assert actions[0] == "patch a.cc, x/b.h to include <stdint.h>" and "not one file of the sources" in actions[1]
    assert [patch["verdict"] for patch in ebmend("check", path, "--format=json").json["recipes"][0]["patches"]] == [
        "clean"
    ]


@pytest.mark.parametrize(
    "text",
    [
        "HERE\nint a;",
        "/* licence\n#include <x>\n*/\nHERE\nint a;\n",
        '#define _GNU_SOURCE\n#include "config.h"\n#ifdef X\n#include <x>\n#endif\nHERE\nint a;\n#include "late.inc"\n',
        '#ifndef A_H\n#define A_H\nHERE\nextern "C" {\n#include <x.h>\n}\n#endif\n',
        "#ifndef SOME\n#define SOME\n#endif\n#define F \\\n  1\nHERE\nint a;\n",
        "#include <x>\nHERE\n#ifdef X\nint a;\n#else\nint b;\n#endif\nint c;\n",
        "\ufeff#pragma once\r\nHERE\r\nint a;\r\n",
    ],
)
def test_an_include_goes_before_the_code_and_outside_conditions(text):
    before = text.replace("HERE\r\n", "").replace("HERE\n", "").encode()
    after = with_include(before, "limits")
    assert after == text.replace("HERE", "#include <limits>").encode()
    assert with_include(after, "limits") is None


@pytest.mark.parametrize(
    ("toolchain", "body", "written"),
    [
        (CORE, "", "toolchainopts = {\n    'extra_cflags': '-fcommon',  # -fcommon: common symbols\n}"),
        (
            CORE,
            "toolchainopts = {'extra_cflags': '-g'}",
            "common symbols\ntoolchainopts = {'extra_cflags': '-g -fcommon'}",
        ),
        ("system", "preconfigopts = 'x && '", "common symbols\npreconfigopts += 'CFLAGS=\"${CFLAGS:--O2} -fcommon\" '"),
        ("system", "skipsteps = ['configure']", "common symbols\nbuildopts = 'CC=\"${CC:-gcc} -fcommon\"'"),
    ],
)
def test_a_flag_goes_where_the_build_honours_it(root, mend, toolchain, body, written):
    path = with_sources(root, "1", {}, toolchain, body=body)
    assert len(mend(path, COMMON, "link")) == 1 and written in path.read_text()


def test_a_flag_that_hides_a_fault_is_added_only_by_name(root, mend):
    path = with_sources(root, "1", {}, CORE)
    mend(path, POINTER)
    assert "-Wno-error" not in path.read_text()
    mend(path, POINTER, allowed=["incompatible-pointer"])
    assert "-Wno-error=incompatible-pointer-types" in path.read_text()


def test_parallelism_is_halved_and_then_halved_again(root, mend):
    path, killed = with_sources(root, "1", {}), "g++: fatal error: Killed signal terminated program cc1plus"
    assert mend(path, killed, "out-of-memory", tried={(path.name, "set maxparallel to 4")}) == ["set maxparallel to 2"]
    assert "# the compiler ran out of memory with more jobs\nmaxparallel = 2\n" in path.read_text()


def test_a_log_cannot_put_its_own_text_into_a_recipe(root, mend):
    path = with_sources(root, "1", {"a.c": "int a;\n"})
    before = path.read_text()
    headlines = [
        "a.c:1:1: fatal error: x'),__import__('os').h: No such file",
        "../../../a.c:1:1: note: #include <evil>",
    ]
    mend(path, [*headlines, "ModuleNotFoundError: No module named 'evil'"])
    assert path.read_text() == before
