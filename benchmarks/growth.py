"""Run each reader on an input of a usual size and on one ten times as large, and print how its cost grows."""

import argparse
import io
import tarfile
import tempfile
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
