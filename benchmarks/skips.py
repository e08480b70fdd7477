"""Whether `patch generate skip-test` skips exactly the named test, on PyTorch's own generated tests.

usage: skips.py SOURCES PYTHON TORCH WORK [SEED]

SOURCES is PyTorch's archive, PYTHON has its test dependencies, and TORCH is the folder that holds a built `torch` of
that version. Ten ids are drawn from what `pytest --collect-only` finds in each of ten files, and skipped. pytest then
runs each with its three nearest namesakes, and the skip marks of all other tests in those files are read.
"""

import json
import os
import random
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

from rapidfuzz import fuzz, process

from ebmend.config import Settings
from ebmend.errors import EbmendError
from ebmend.patchgen.engine import generate
from ebmend.patchgen.header import PatchMetadata
from ebmend.series.source_tree import open_source

FILES = """test_ops.py test_modules.py test_binary_ufuncs.py test_nn.py test_jit.py test_autograd.py
dynamo/test_dynamic_shapes.py inductor/test_compiled_autograd.py inductor/test_cpu_cpp_wrapper.py
export/test_export_nonstrict.py""".split()  # noqa: SIM905
REASON = "drawn at random"
PLUGIN = f"""
import json, os, signal, pytest
wanted, seen = json.loads(os.environ["WANTED"]), dict()

def name(item):
    return os.environ["SUITE"] + "::" + item.nodeid.partition("::")[2]

def pytest_collection_modifyitems(items):
    for item in items:
        is_marked = getattr(item.obj, "__unittest_skip_why__", None) == {REASON!r}
        seen[name(item)] = {REASON!r} if is_marked and name(item) not in wanted else None
    items[:] = [item for item in items if name(item) in wanted]

def stop(*_):
    raise TimeoutError("it has shown that it runs")

@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_call(item):
    signal.signal(signal.SIGALRM, stop)
    signal.setitimer(signal.ITIMER_REAL, wanted[name(item)], 1)
    yield
    signal.setitimer(signal.ITIMER_REAL, 0)

def pytest_runtest_logreport(report):
    if report.skipped and isinstance(report.longrepr, tuple):
        seen[name(report)] = report.longrepr[2].removeprefix("Skipped: ") or "no reason"
    elif report.when == "call":
        seen[name(report)] = "ran"

def pytest_sessionfinish():
    with open(os.environ["SEEN"], "w") as file:
        json.dump(seen, file)
"""

archive, python, torch, work = (Path(word).absolute() for word in sys.argv[1:5])
rng, tree, site = random.Random(int(sys.argv[5]) if len(sys.argv) > 5 else 1), work / "tree", work / "site"


def pytest(file, wanted, record):
    """Each test of the file, with why it was skipped, `ran`, or None if it was only collected."""
    env = {"PYTHONPATH": str(site), "WANTED": json.dumps(wanted), "SUITE": file, "SEEN": str(record)}
    env["CONDA_PREFIX"] = str(python.parents[1])  # a torch from conda looks for its headers there
    record.unlink(missing_ok=True)
    command = [python, "-m", "pytest", "-q", "-p", "observer", "--tb=no", file]
    with open(record.with_suffix(".log"), "w") as log:
        subprocess.run(command, cwd=tree / "test", env=os.environ | env | {"CI": ""}, stdout=log, stderr=log)
    return json.loads(record.read_text())


def collected(file):
    record = work / f"{Path(file).stem}.json"
    return list(json.loads(record.read_text()) if record.exists() else pytest(file, {}, record))


for folder in (tree, site):
    shutil.rmtree(folder, ignore_errors=True)
tree.mkdir(parents=True)
subprocess.run(["tar", "xf", archive, "-C", tree, "--strip-components=1"], check=True)
subprocess.run(["cp", "-al", torch, site], check=True)
(site / "observer.py").write_text(PLUGIN)
ids = {file: sorted(collected(file)) for file in FILES}
drawn = {file: rng.sample(ids[file], 10) for file in FILES}

verdicts, noted, patches = {}, set(), []
with open_source(archive, Settings.load()) as sources:
    for file in FILES:
        rest, patch = list(drawn[file]), None
        while rest and not patch:
            try:
                patch = generate("skip-test", {"test": rest}, sources, PatchMetadata(REASON))
            except EbmendError as error:
                refused = next((test for test in rest if test.rpartition("::")[2] in error.message), rest[0])
                verdicts[refused] = "refused"
                rest.remove(refused)
                print(f"refused {refused}: {error.message}")
        if patch:
            sources = patch.sources
            noted |= {test for test in rest if any(test.rpartition("::")[2] in note for note in patch.notes)}
            (work / patch.name).write_bytes(patch.data)
            subprocess.run(["patch", "-sp1", "-F0", "-d", tree], input=patch.data, check=True)
            for path in (path for path in patch.files if path.startswith("torch/")):
                (site / path).unlink()  # it is a link to the original
                shutil.copy(tree / path, site / path)

targets = [test for file in FILES for test in drawn[file] if test not in verdicts]
names = {test: test.partition("::")[2] for file in FILES for test in ids[file]}
near = {hit[2] for test in targets for hit in process.extract(names[test], names, scorer=fuzz.ratio, limit=4)}
near |= {test for test in names if any(test.endswith(other[other.rindex("::") :]) for other in targets)}
seen = {}
for file in FILES:
    seconds = {test: 30 if test in targets else 2 for test in {*near, *targets} if test.startswith(f"{file}::")}
    seen |= pytest(file, seconds, work / "run.json")
for test in targets:
    state = seen.get(test)
    verdicts[test] = (
        "skipped" if state == REASON else "MISSED" if state in (None, "ran") else "skipped by PyTorch first"
    )
    if state != REASON:
        print(f"{verdicts[test]}: {test}: {state}")
others = [test for test, state in seen.items() if state == REASON and test not in targets]
print(*(f"ALSO SKIPPED: {test}" for test in others), sep="\n")
print(dict(Counter(verdicts.values())), f"{len(noted)} with a note;", end=" ")
print(f"{len(others)} others skipped, of {len(near - {*targets})} that were run and {len(seen):,} collected")
