"""Run each reader on an input of a usual size and on one ten times as large, and print how its cost grows."""

import argparse
import io
import tarfile
import tempfile
import time
from pathlib import Path

import made_up
from timing import Ebmend

HEAD = "easyblock = 'Bundle'\nname = 'big'\nversion = '1'\nhomepage = '-'\ndescription = '-'\ntoolchain = SYSTEM\n"


def _patch(folder, lines, hunks):
    (folder / "f").write_text("".join(lines))
    (folder / "a.patch").write_text("Made up.\n--- a/f\n+++ b/f\n" + "".join(hunks))
    return "patch", "apply", folder / "a.patch", "--directory", folder, "--format", "json"


def _hunk(start, context, old):
    count = 2 * len(context) + 1
    around = "".join(f" {line}" for line in context)
    return f"@@ -{start},{count} +{start},{count} @@\n{around}-{old}+changed\n{around}"


# A case writes its input, and gives the command's words and the exit code to expect.


def recipe(folder, size):
    """`lint` of a recipe with {:,} extensions"""
    entries = [f"    ('part{n}', '1.{n}', {{\n        'checksums': ['{n:064x}'],\n    }}),\n" for n in range(size)]
    (folder / "big-1.eb").write_text(f"{HEAD}exts_defaultclass = 'RPackage'\nexts_list = [\n{''.join(entries)}]\n")
    return ("lint", folder / "big-1.eb"), 0


def moved(folder, size):
    """`patch apply` to a file of {:,} lines, with a moved hunk for every 100"""
    lines = [f"line {n // 100} {n % 100 == 3}\n" if n % 100 < 7 else f"other {n}\n" for n in range(size)]
    hunks = [_hunk(n + 40, lines[n : n + 3], lines[n + 3]) for n in range(0, size, 100)]
    return _patch(folder, lines, hunks), 0


def repetitive(folder, size):
    """`patch apply` to {:,} equal lines, with a hunk for every 100 that all but fits"""
    hunks = [_hunk(n + 1, ["0\n"] * 20, "1\n") for n in range(0, size, 100)]
    return _patch(folder, ["0\n"] * size, hunks), 1


def archive(folder, size):
    """`check` on a tar.gz of {:,} files"""
    with tarfile.open(folder / "big.tar.gz", "w:gz", compresslevel=1) as tar:
        for number in range(size):
            member = tarfile.TarInfo(f"big/{number // 50}/{number}" if number < size - 1 else "big/f")
            member.size = 4096
            tar.addfile(member, io.BytesIO(b"0\n" * 2048))
    _patch(folder, [], [_hunk(1, ["0\n"] * 3, "0\n")])
    (folder / "big-1.eb").write_text(
        HEAD.replace("Bundle", "Tarball") + "sources = ['big.tar.gz']\npatches = ['a.patch']\n"
    )
    return ("check", folder / "big-1.eb", "--ignore", "missing-checksum"), 0


def _write(folder, name, version, toolchain, body=""):
    head = HEAD.replace("'big'", repr(name)).replace("'1'", repr(version))
    head = head.replace("SYSTEM", repr({"name": "GCCcore", "version": toolchain})) if toolchain else head
    path = folder / name[0].lower() / name / f"{name}-{version}{f'-GCCcore-{toolchain}' * bool(toolchain)}.eb"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(head.replace("'Bundle'", "'PythonBundle'") + body if "exts_list" in body else head + body)
    return path


def _generations(folder):
    for version in ("13.3.0", "14.2.0"):
        _write(folder, "GCCcore", version, None)
        _write(folder, "Python", "3.12.3", version)
    return f"--robot-paths={folder}"


def _tar(path, files):
    with tarfile.open(path, "w:gz", compresslevel=1) as tar:
        for name, text in files.items():
            member = tarfile.TarInfo(f"top/{name}")
            member.size = len(text)
            tar.addfile(member, io.BytesIO(text.encode()))


def diff(folder, size):
    """`diff` of two recipes with {:,} extensions, of which half differ"""
    listed = (
        [(f"part{n}", f"1.{n % 2 * new}", {"runtest": f"a {n % 2 * new}"}) for n in range(size)] for new in (0, 1)
    )
    paths = [_write(folder, "big", str(new), None, f"exts_list = {items}\n") for new, items in enumerate(listed)]
    return ("diff", *paths), 0


def provides(folder, size):
    """`provides` among {:,} recipes"""
    for n in range(size):
        body = f"sanity_check_paths = {{'files': ['bin/program{n}'], 'dirs': []}}\n"
        _write(folder, f"tool{n}", "1", "14.2.0", body)
    return ("provides", "program7", "--toolchain=GCCcore/14.2.0", _generations(folder)), 0


def stack(folder, size):
    """`port --toolchain` of {:,} recipes that depend on each other"""
    for n in range(size):
        needed = [("Python", "3.12.3"), *((f"tool{m}", "1") for m in {n // 2, n // 3, n // 5} - {n})]
        _write(folder, f"tool{n}", "1", "13.3.0", f"dependencies = {needed}\n")
    return ("port", folder / "t", "--toolchain=GCCcore/14.2.0", _generations(folder)), 0


def audit(folder, size):
    """`patch audit` of {:,} patches, each of which skips a test in a file of its own"""
    code = "import unittest\n\n\nclass TestIt(unittest.TestCase):\n"
    code += "".join(f"    def test_{n}(self):\n        pass\n" for n in range(200))
    _tar(folder / "big.tar.gz", {"setup.py": ""} | {f"test/test_{n}.py": code for n in range(size)})
    hunk = "@@ -4,2 +4,3 @@\n class TestIt(unittest.TestCase):\n+    @unittest.skip('')\n     def test_0(self):\n"
    for n in range(size):
        (folder / f"{n}.patch").write_text(f"Made up.\n--- a/test/test_{n}.py\n+++ b/test/test_{n}.py\n{hunk}")
    body = f"sources = ['big.tar.gz']\npatches = {[f'{n}.patch' for n in range(size)]}\n"
    (folder / "big-1.eb").write_text(HEAD.replace("Bundle", "Tarball") + body)
    return ("patch", "audit", folder / "big-1.eb"), 0


def fix(folder, size):
    """`check --fix` of {:,} extensions, of which every tenth lacks a dependency"""
    python = "dependencies = [('Python', '3.12.3')]\n"
    path = _write(folder, "big", "1", "14.2.0", f"{python}exts_list = {[(f'part{n}', '1') for n in range(size)]}\n")
    for n in range(size):
        _write(folder, f"needed{n}", "1", "14.2.0", python)
        needs = f"Requires-Dist: needed{n}\n" if n % 10 == 0 else f"Requires-Dist: part{n - 1}\n"
        _tar(path.with_name(f"part{n}-1.tar.gz"), {"PKG-INFO": needs, "setup.py": ""})
    time.sleep(2)  # a file that has just been written is not cached
    return ("check", path, "--fix", _generations(folder)), 0


def junit(folder, size):
    """`triage` of {:,} tests in JUnit files"""
    return ("triage", made_up.junit_folder(folder / "test-reports", size)), 1


def test_log(folder, size):
    """`triage` of {:,} tests in a log"""
    return ("triage", made_up.pytest_log(folder / "log", size)), 1


def compile_log(folder, size):
    """`triage` of {:,} compiler commands"""
    return ("triage", made_up.compile_log(folder / "log", size)), 1


def one_line(folder, size):
    """`triage` of one line of {:,} characters"""
    (folder / "log").write_text("error: " * (size // 7))
    return ("triage", folder / "log"), 1


USUAL = {
    recipe: 1_200,
    moved: 20_000,
    repetitive: 20_000,
    archive: 20_000,
    diff: 1_200,
    provides: 2_000,
    stack: 200,
    audit: 50,
    fix: 40,
    junit: 350_000,
    test_log: 350_000,
    compile_log: 20_000,
    one_line: 10_000_000,
}


def cost(case, size):
    with tempfile.TemporaryDirectory() as scratch:
        words, code = case(Path(scratch), size)
        return Ebmend(scratch)(*words, codes=(code,))


def main():
    cases = {case.__name__: case for case in USUAL}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"{', '.join(cases)} [all]")
    names = parser.parse_args().cases or cases
    if unknown := set(names) - cases.keys():
        parser.error(f"there is no case {min(unknown)}")
    print("| Input | CPU time, memory | At ten times that | Growth of the time |\n|---|---|---|---|", flush=True)
    for case in map(cases.get, names):
        small, large = cost(case, USUAL[case]), cost(case, 10 * USUAL[case])
        figures = " | ".join(f"{found.cpu:.2f} s, {found.mib:.0f} MiB" for found in (small, large))
        print(f"| {case.__doc__.format(USUAL[case])} | {figures} | {large.cpu / small.cpu:.1f} |", flush=True)


if __name__ == "__main__":
    main()
