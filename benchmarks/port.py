"""usage: port.py derive WORK COLLECTION... [--seen PACKAGE...]
       port.py score WORK study|held-out [--list] [--only PACKAGE]

`patch port` against what the maintainers of the public recipes did. `derive` finds upgrades in recipe collections (the
newest first) and downloads their sources into WORK. A third of the packages, and those named with --seen, are the set
to study. Run the held-out set only before and after a change, and without --list.

kept      right if it is carried with no note, and gives the files that the maintainers' patch gives
remade    right if it is carried, and gives those files
upstream  dropped, and GNU patch can reverse it on the new sources: right if it is called `upstream` with no note
gone      dropped, and GNU patch cannot apply it: right if it is called `upstream` or `obsolete`
choice    dropped, although GNU patch can apply it: not scored

Unsafe: with no note, a needed patch is dropped or one that is upstream is carried; or an output does not apply without
fuzz, or breaks a Python file. Doubtful: with no note, a patch is carried that was remade to another result, or is gone.
"""

import argparse
import ast
import json
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
import warnings
import zipfile
from collections import Counter
from pathlib import Path

import port_cases
from ebmend.config import Settings
from ebmend.eb.info import load_eb_info
from port_sources import Store

# These would be held out, but porting was written with them in view.
DEVELOPED_ON = [
    "aiida-core",
    "dm-tree",
    "matlab-proxy",
    "matplotlib",
    "mpi4py",
    "numpy",
    "scikit-build",
    "scipy",
    "sympy",
]
MOST_INDEXED, MOST_DEBIAN = 45, 20  # packages
CARRIED, DROPPED = ("kept", "refreshed", "merged"), ("upstream", "obsolete")
KINDS = ("kept", "remade", "upstream", "gone")


def files_named_in(patches, archive):
    """The archive's files that share a base name with any file of the patches."""
    text = "".join(Path(patch).read_text("latin-1") for patch in patches)
    names = {Path(name).name for name in re.findall(r"^(?:\+\+\+|---|rename from) (\S+)", text, re.M)}
    if zipfile.is_zipfile(archive):
        with zipfile.ZipFile(archive) as z:
            found = {n: z.read(n) for n in z.namelist() if Path(n).name in names and not n.endswith("/")}
    else:
        with tarfile.open(archive, "r|*") as tar:
            found = {m.name: tar.extractfile(m).read() for m in tar if m.isfile() and Path(m.name).name in names}
    return {name.removeprefix("./").split("/", 1)[-1]: data for name, data in found.items()}


def patched(patch, files, *options):
    """The files as GNU patch leaves them at the level that eb would guess. None if it fails."""
    names = [name.split("/") for name in re.findall(r"^\s*\+{3}\s+(\S+)", Path(patch).read_text("latin-1"), re.M)]
    level = next(
        (n for parts in names for n in range(len(parts)) if "/".join(parts[n:]).removeprefix("./") in files), 1
    )
    with tempfile.TemporaryDirectory() as folder:
        for name, data in files.items():
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, name).write_bytes(data)
        command = ["patch", f"-p{level}", "-f", "--no-backup-if-mismatch", "-i", Path(patch).resolve(), *options]
        if subprocess.run(command, cwd=folder, capture_output=True, check=False).returncode:
            return None
        return {str(path.relative_to(folder)): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def labelled(case, store):
    """With the kind of each patch. None if eb could not have applied the old series to the top of these sources."""
    old, new = (store.get(case[side]) for side in ("old", "new"))
    if not (old and new):
        return None
    series = [entry["patch"] for entry in case["patches"]]
    try:
        files, now = files_named_in(series, old), files_named_in(series, new)
    except tarfile.ReadError:
        return None
    for entry in case["patches"]:
        if (files := patched(entry["patch"], files)) is None:
            return None
        entry["kind"] = entry["maintainers"]
        if entry["kind"] == "dropped":
            is_in = (
                patched(entry["patch"], now, "-R", "-F0") is not None and patched(entry["patch"], now, "-F0") is None
            )
            entry["kind"] = "upstream" if is_in else "gone" if patched(entry["patch"], now) is None else "choice"
    return case | {"archives": [str(old), str(new)]}


def derive(arguments):
    store = Store(arguments.work)
    store.list_debian()
    uses = list(port_cases.uses(arguments.collections, load_eb_info(Settings.load()).vocabulary))
    cases = port_cases.upgrades(uses, lambda use: use.project, MOST_INDEXED)
    cases += port_cases.upgrades(uses, lambda use: not use.project and use.sha256 in store.debian, MOST_DEBIAN)
    usable = [case | {"set": port_cases.set_of(case["package"], arguments.seen)} for case in cases]
    usable = list(filter(None, (labelled(case, store) for case in usable)))
    (arguments.work / "cases.json").write_text(json.dumps(usable, indent=1))
    print(f"{len(usable)} of {len(cases)} upgrades are usable: {dict(Counter(case['set'] for case in usable))}")


def parses(data):
    try:
        with warnings.catch_warnings(action="ignore"):
            return bool(ast.parse(data))
    except SyntaxError:
        return False


def judged(case, output):
    """Each patch's entry, result and marks."""
    (old, new), series = case["archives"], [entry["patch"] for entry in case["patches"]]
    command = [sys.executable, "-m", "ebmend", "patch", "port", *series, "--old-source", old, "--new-source", new]
    command += ["--old-version", case["old"]["version"], "--new-version", case["new"]["version"]]
    done = subprocess.run([*command, "--output", output, "--format", "json"], capture_output=True, check=False)
    if done.returncode not in (0, 1):
        sys.exit(f"{case['package']} {case['old']['version']}: {done.stderr.decode()}")
    results = json.loads(done.stdout)["patches"]
    theirs = [entry.get("remade_as", entry["patch"]) for entry in case["patches"]]
    so_far = files = files_named_in(theirs + [result["output"] for result in results if result["output"]], new)
    for entry, result, their_patch in zip(case["patches"], results, theirs, strict=True):
        kind, unasked, marks = entry["kind"], not result["review"], Counter()
        needed = kind in ("kept", "remade")
        if result["verdict"] in CARRIED:
            before, after = so_far, patched(result["output"], so_far, "-F0")
            so_far = after or so_far
            changed = [name for name in before if name.endswith(".py") and so_far.get(name, b"0") != before[name]]
            broken = after is None or any(parses(before[n]) and not parses(after.get(n, b"0")) for n in changed)
            alone = patched(result["output"], files)
            is_same = patched(their_patch, files) == alone if alone else patched(their_patch, before) == after
            marks["unsafe"] = broken or (unasked and kind == "upstream")
            marks["right"] = needed and is_same and (unasked or kind == "remade") and not broken
            marks["doubtful"] = unasked and (kind == "gone" or (kind == "remade" and not is_same))
        elif result["verdict"] in DROPPED:
            marks["unsafe"], marks["false drops"] = needed and unasked, needed
            marks["right"] = kind == "gone" or (kind == result["verdict"] == "upstream" and unasked)
        yield entry, result, marks


def score(arguments):
    cases = [case for case in json.loads((arguments.work / "cases.json").read_text()) if case["set"] == arguments.set]
    cases = [case for case in cases if arguments.only in (None, case["package"])]
    total, right, count = Counter(), Counter(), Counter()
    for case in cases:
        output = arguments.work / "ported" / f"{case['package']}-{case['new']['version']}"
        shutil.rmtree(output, ignore_errors=True)
        for entry, result, marks in judged(case, output):
            total.update(marks)
            count[entry["kind"]] += 1
            right[entry["kind"]] += marks["right"]
            faults = [mark for mark in ("unsafe", "doubtful") if marks[mark]]
            if arguments.list and (faults or not (marks["right"] or entry["kind"] == "choice")):
                where = f"{Path(entry['patch']).name} to {case['new']['version']}"
                print(
                    f"{faults[0] if faults else 'missed'} {where} ({entry['kind']}): {result['verdict']}",
                    result["review"],
                )
    scored = sum(count[kind] for kind in KINDS)
    print(f"{len(cases)} upgrades of {len({case['package'] for case in cases})} packages")
    print(f"{total['right']} of {scored} as the maintainers did; {count['choice']} dropped by choice")
    print(", ".join(f"{kind} {right[kind]} of {count[kind]}" for kind in KINDS))
    print(", ".join(f"{total[mark]} {mark}" for mark in ("unsafe", "doubtful", "false drops")))
    return int(total["unsafe"] > 0)


def main():
    parser = argparse.ArgumentParser(usage=__doc__.removeprefix("usage: "))
    verbs = parser.add_subparsers(required=True, prog="port.py")
    deriving, scoring = verbs.add_parser("derive"), verbs.add_parser("score")
    for verb, run in ((deriving, derive), (scoring, score)):
        verb.add_argument("work", type=Path)
        verb.set_defaults(run=run)
    deriving.add_argument("collections", type=lambda text: Path(text).resolve(), nargs="+")
    deriving.add_argument("--seen", nargs="*", default=DEVELOPED_ON)
    scoring.add_argument("set", choices=("study", "held-out"))
    scoring.add_argument("--list", action="store_true")
    scoring.add_argument("--only")
    arguments = parser.parse_args()
    return arguments.run(arguments)


if __name__ == "__main__":
    sys.exit(main())
