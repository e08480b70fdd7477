"""Headlines that need more than one line, and remedies that fit."""

import re
import tomllib
from pathlib import Path

import pytest

from ebmend.errors import EbmendError
from ebmend.triage import diagnoses
from ebmend.triage.knowledge import Knowledge
from ebmend.triage.run import triage
from support.collections import add_recipe
from support.recipes import write

RECORD = "== 2025-01-01 10:00:00,000 build_log.py:1 "
AT = " (at easybuild/framework/easyblock.py:1 in step)"


def eb_log(step, error):
    return f"{RECORD}INFO Starting {step} step\n{RECORD}ERROR EasyBuild encountered an error: {error}{AT}\nCallstack:\n"


@pytest.mark.parametrize(
    ("log", "headline"),
    [
        (eb_log("sanitycheck", "\nThese are wrong:\nfoo 1.0"), "These are wrong: foo 1.0"),
        (eb_log("sanitycheck", "Sanity check failed: \nNo code: 1.\nSee the log."), "Sanity check failed: No code: 1."),
        (
            f"== FAILED: Installation ended unsuccessfully: \n{'word ' * 15}\nmatters:\nfoo (took 2 secs)\n== Done\n",
            f"{'word ' * 15}matters: foo",
        ),
        (
            "== processing EasyBuild easyconfig a.eb\nEasyBuild crashed! Please report it\n\n"
            'Traceback (most recent call last):\n  File "hooks.py", line 1, in f\n    g()\nKeyError: 1\n',
            "KeyError: 1",
        ),
        (
            "Error: package or namespace load failed for 'a' in dyn.load:\n unable to load shared object 'a.so':\n"
            "  /x/a.so: undefined symbol: foo\nERROR: loading failed\n",
            "/x/a.so: undefined symbol: foo",
        ),
        (
            "configure: error: Package requirements (a) were not met:\n\nNo package 'b' found\n",
            "configure: error: Package requirements (a) were not met: (No package 'b' found)",
        ),
    ],
)
def test_the_headline_is_the_whole_message(read, log, headline):
    assert read(log).causes[0].headline == headline


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("/bin/sh: 1: yacc: not found", "Add Bison to `builddependencies`"),
        ("./autogen.sh: 2: exec: autoreconf: not found", "Add Autotools to `builddependencies`"),
        ("./autogen.sh: line 2: exec: autoreconf: not found", "Add Autotools to `builddependencies`"),
        ("/usr/bin/bash: line 1: ./configure: No such file or directory", "autoreconf -fi"),
        ("sed: can't read Makefile: No such file or directory", "A `sed` names a file"),
        (
            "/usr/bin/ld: SONAME must not be empty string; ignored\nmake[1]: yacc: No such file or directory",
            "Add Bison",
        ),
        (
            "Looking for a fallback subproject for the dependency zlib\n\n"
            "meson.build:11:14: ERROR: Attempted to resolve subproject without subprojects directory present.",
            "absent or too old",
        ),
        ("/usr/bin/env: 'perl': No such file or directory", "Add Perl to `builddependencies`"),
        ("meson.build:3:0: ERROR: Program 'flex lex' not found or not executable", "Add flex"),
        ('meson.build:3:0: ERROR: Dependency "glib-2.0" not found, tried pkgconfig', "Add GLib to `dependencies`"),
        ("a.cc:1:10: fatal error: 'boost/any.hpp' file not found", "Add Boost to `dependencies`"),
        ("a.cc:1:10: fatal error: Eigen/Core: No such file or directory", "Add Eigen to `builddependencies`"),
        ("/usr/bin/ld: cannot find -lz: No such file or directory", "Add zlib"),
        ("CMake Error at a.cmake:1 (message):\n  Could NOT find JPEG (missing: JPEG_LIBRARY)", "Add libjpeg-turbo"),
        ("checking for lzma_code in -llzma... no\nconfigure: error: giving up", "Add XZ"),
        ("pip._vendor.BackendUnavailable: Cannot import 'mesonpy'", "Add meson-python to `builddependencies`"),
        ("  error: backend-unavailable\n  \u00d7 Cannot import build backend 'maturin.api'.", "Add maturin"),
        ("configure: error: zlib header files not found. Please check", "Add zlib"),
        ("ERROR: dependencies 'a', 'b' are not available for package 'c'", "Add the R packages a, b to `exts_list`"),
        ("ERROR: this R is version 4.2.2, package 'a' requires R >=  4.4.0", "another toolchain"),
        ("ERROR: Package 'a' requires a different Python: 3.11.3 not in '>=3.12'", "another toolchain"),
        ("Error: package 'a' 1.7.0 was found, but >= 1.8.2 is required by 'b'", "meets the requirement"),
        (
            "Error in loadNamespace(i, c(lib.loc, .libPaths()), versionCheck = vI[[i]]) : \n"
            "  namespace 'a' 1.7-0 is being loaded, but >= 2.0.2 is required\nExecution halted\n"
            "ERROR: lazy loading failed for package 'b'",
            "meets the requirement",
        ),
        ("a.c:1:10: fatal error: mpi.h: No such file or directory", "toolchain with MPI"),
        ("/bin/sh: line 1: gfortran: command not found", "compiler that the toolchain lacks"),
        ("a.cc:1:1: error: 'uint8_t' does not name a type", "#include <stdint.h>"),
        ("a.cc:1:1: error: 'uint8_t' in namespace 'std' does not name a type", "#include <cstdint>"),
        ("a.c:1:1: error: implicit declaration of function 'exit' [-Wimplicit-function-declaration]", "<stdlib.h>"),
        ("a.c:1:1: error: implicit declaration of function 'ours' [-Wimplicit-function-declaration]", "its fault"),
        ("a.c:3:13: error: 'bool' cannot be defined via 'typedef'", "-std=gnu17"),
        ("a.cc:3:1: error: ISO C++17 does not allow dynamic exception specifications", "-std=gnu++14"),
        ("CMake Error at a:1 (x):\n  Compatibility with CMake < 3.5 has been removed from CMake.", "POLICY_VERSION"),
        ("ModuleNotFoundError: No module named 'imp'", "Newer versions of Python"),
        ("ModuleNotFoundError: No module named 'numpy.gone'", "another version"),
        (
            'The application appears to have been direct launched using "srun",\nbut OMPI was not built',
            "without `srun`",
        ),
    ],
)
def test_the_remedy_names_the_fix(read, line, words):
    assert words in read(f"{line}\nmake: *** [all] Error 1\n").causes[0].remedy


@pytest.mark.parametrize(
    "line",
    [
        "a.c:1:1: error: expected ';' before '}' token",
        "a.cc:1:1: error: 'ours' was not declared in this scope",
        "/usr/bin/ld: b.o:(.text+0x0): multiple definition of `f()'; a.o: first defined here",
        "CMake Error at a:1 (message):\n  Could NOT find Boost: Found unsuitable version",
    ],
)
def test_no_remedy_is_better_than_a_wrong_one(read, line):
    assert read(f"{line}\nmake: *** [all] Error 1\n").causes[0].remedy is None


def test_the_sanity_check_has_no_build_dependencies(read):
    [cause] = read(eb_log("sanitycheck", "Sanity check failed: command x failed (output: bison: not found)")).causes
    assert (cause.step, cause.remedy) == ("sanitycheck", "Add Bison to `dependencies`: it provides the program bison.")


def test_a_site_adds_diagnoses_and_its_signatures_keep_their_remedies(tmp_path):
    site = "[[diagnosis]]\nname = 'x'\nheadline = 'error: need (?P<name>\\w+)'\nmissing = 'program'\n"
    site += "[[signature]]\nname = 'y'\nneeds = 'yacc: not'\nremedy = 'Ask us.'\n"
    knowledge = Knowledge([write(tmp_path / "site.toml", site)])
    for line, remedy in (("a.c:1: error: need m4", "Add M4 to"), ("sh: 1: yacc: not found", "Ask us.")):
        assert triage(write(tmp_path / "log", line + "\n"), knowledge).causes[0].remedy.startswith(remedy)


@pytest.mark.parametrize(
    "field", ["flag = '-x; rm'\nlanguage = 'c'", "flag = '-x'", "missing = 'font'", "nearby = '('"]
)
def test_a_faulty_diagnosis_is_named(tmp_path, field):
    with pytest.raises(EbmendError, match=r"site\.toml: x: "):
        Knowledge([write(tmp_path / "site.toml", f"[[diagnosis]]\nname = 'x'\nheadline = 'y'\n{field}\n")])


def test_the_built_in_diagnoses_are_sound():
    entries = tomllib.loads(Path(diagnoses.__file__).with_suffix(".toml").read_text())["diagnosis"]
    for entry in entries:
        diagnoses.check_diagnosis(entry)
        assert (
            "missing" not in entry
            or "artifact" in entry
            or re.search(r"\(\?P<name", entry["headline"] + entry.get("nearby", ""))
        )
    assert len({entry["name"] for entry in entries}) == len(entries)


@pytest.mark.slow
def test_eb_is_asked_for_providers_only_with_a_robot_path(tmp_path, ebmend):
    for name in ("Grue", "Troll"):
        add_recipe(tmp_path / "repo", name, "1", body="sanity_check_paths = {'files': ['include/zork.h'], 'dirs': []}")
    write(tmp_path / "log", "a.c:1:1: fatal error: zork.h: No such file or directory\n")
    alone = ebmend("triage", "log", env={"EBMEND_CACHE_DIR": tmp_path / "cache"})
    assert "If other software provides the header zork.h" in alone.out and not (tmp_path / "cache").exists()
    assert "Add one of Grue, Troll to `dependencies`" in ebmend("triage", "log", "--robot-paths", "repo").out


@pytest.mark.parametrize(
    ("error", "helps"),
    [
        ("Missing modules for dependencies (use --robot?): a/1", True),
        ("Missing modules for dependencies marked as external modules: a/1", False),
        ("Missing dependencies: a/1 (no easyconfig file found in robot search path)", False),
    ],
)
def test_robot_is_advised_only_where_it_can_help(tmp_path, error, helps):
    cause = triage(write(tmp_path / "log", f"ERROR: {error}\n")).causes[0]
    assert (cause.kind, "`--robot`" in cause.remedy) == ("missing-dependency", helps)


@pytest.mark.parametrize(
    ("place", "advice"),
    [("/a/my site/torch/2", "install path"), ("/a/bob's/torch/2", "install path"), ("/a/site/torch/2", "modulename")],
)
def test_import_that_fails_in_an_install_path_that_needs_quotes_is_blamed_on_the_path(read, place, advice):
    error = (
        'Sanity check failed: command "python -c "import torch"" failed; output:\nTraceback (most recent call last):\n'
        "  File \"<string>\", line 1, in <module>\nModuleNotFoundError: No module named 'torch'\n"
        f"no (non-empty) directory found at 'lib/python3.11/site-packages' in {place}"
    )
    assert advice in read(eb_log("sanitycheck", error)).causes[0].remedy
