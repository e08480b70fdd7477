"""Time each job and its peer by turns, and print their ratios as a table. `make bench` runs this."""

import argparse
import json
import shutil
import sys
import tempfile
from pathlib import Path

import made_up
from ebmend.config import Settings
from ebmend.eb.info import load_eb_info
from ebmend.eb.modules import find_modules_tool
from ebmend.progress import SILENT
from timing import BIN, Cost, Ebmend, timed

PYTORCH = "p/PyTorch/PyTorch-2.6.0-foss-2024a.eb"
OLD_PYTORCH = "p/PyTorch/PyTorch-1.13.1-foss-2022b.eb"
TAR_AND_PATCH = 'tar xf "$1" --strip-components=1 && shift && for p; do patch -s -p1 -i "$p" || exit; done'
PARSE_RECIPES = """
import pathlib, sys
from easybuild.framework.easyconfig.parser import EasyConfigParser
for path in pathlib.Path(sys.argv[1]).glob("*/*/*.eb"):
    EasyConfigParser(str(path)).get_config_dict(validate=False)
"""
PARSE_RESULTS = """
import pathlib, sys
from easybuild.easyblocks.pytorch import find_failed_test_names, get_test_results, parse_test_log
path = pathlib.Path(sys.argv[1])
if path.is_dir():
    print(sum(suite.num_tests for suite in get_test_results(path).values()))
else:
    find_failed_test_names(text := path.read_text())
    print(parse_test_log(text).test_cnt)
"""


def eb(scratch, *words, codes=(0,)):
    settings = Settings.load()
    tool = find_modules_tool(load_eb_info(settings).site, settings, SILENT)
    hooks = Path(__file__).with_name("no_downloads.py")
    own = (f"--prefix={scratch}/eb", f"--hooks={hooks}", "--allow-use-as-root-and-accept-consequences")
    env = {**tool.env, "EB_PYTHON": sys.executable, "TMPDIR": scratch}
    return timed(BIN / "eb", *words, *own, env=env, codes=codes)


# A job prepares its inputs, and gives a function for one round. That yields what was done, its cost, and the peers'.


def check(home, inputs):
    """eb stops at the first patch that fails, and wants the toolchain. So both get a recipe without either."""
    words = ("check", inputs.recipes / PYTORCH, "--source", inputs.pytorch, "--format", "json")
    tried = json.loads(Ebmend(home)(*words, codes=(0, 1)).output)["recipes"][0]["patches"]
    paths = [
        Path(shutil.copy(patch["path"], home)) for patch in tried if patch["verdict"] in ("clean", "offset", "fuzz")
    ]
    (home / "pytorch.tar.gz").symlink_to(inputs.pytorch)
    parameters = {"easyblock": "Tarball", "name": "sources", "version": "1", "homepage": "-", "description": "-"}
    parameters |= {"sources": ["pytorch.tar.gz"], "patches": [path.name for path in paths]}
    recipe = home / "sources-1.eb"
    recipe.write_text("toolchain = SYSTEM\n" + "".join(f"{key} = {value!r}\n" for key, value in parameters.items()))

    def once(scratch):
        peers = {"`eb --stop patch`": eb(scratch, recipe, "--stop=patch", "--force")}
        (tree := scratch / "tree").mkdir()
        peers["`tar` and `patch`"] = timed("sh", "-c", TAR_AND_PATCH, "-", inputs.pytorch, *paths, cwd=tree)
        ebmend = Ebmend(scratch)
        for cache in ("cold", "warm"):
            cost = ebmend("check", recipe, "--ignore", "missing-checksum")
            yield f"`check`, {len(paths)} patches of PyTorch 2.6.0, {cache}", cost, peers

    return once


def port(home, inputs):
    """The index of the collection is warm, as it is made once for all commands. The archives are new to ebmend."""
    words = "port", inputs.recipes / OLD_PYTORCH, "--to=2.6.0", "--dry-run"
    words += f"--old-source={inputs.old_pytorch}", f"--new-source={inputs.pytorch}"

    def once(scratch):
        peer = timed("sh", "-c", 'tar xf "$1" && tar xf "$2"', "-", inputs.old_pytorch, inputs.pytorch, cwd=scratch)
        ebmend = Ebmend(scratch)
        ebmend("provides", "yacc", "--toolchain=2022b", f"--robot-paths={inputs.recipes}")
        yield "`port`, the series of PyTorch 1.13.1 to 2.6.0", ebmend(*words, codes=(0, 1)), {"`tar` of both": peer}

    return once


def lint(home, inputs):
    """eb is too slow to be given them all."""
    recipes = sorted(inputs.recipes.glob("*/*/*.eb"))
    sample = recipes[::25]

    def once(scratch):
        peers = {
            "`eb --check-contrib`": eb(
                scratch, "--check-contrib", f"--robot-paths={inputs.recipes}", *sample, codes=(0, 1)
            )
        }
        if "SHA256 checksums" not in peers["`eb --check-contrib`"].output:
            sys.exit(f"eb --check-contrib did not finish:\n{peers['`eb --check-contrib`'].output[-2000:]}")
        cost = Ebmend(scratch)("lint", *sample, codes=(0, 1))
        yield f"`lint`, every 25th public recipe ({len(sample)}), cold", cost, peers
        peers = {"EasyBuild's parser alone": timed(sys.executable, "-c", PARSE_RECIPES, inputs.recipes)}
        ebmend = Ebmend(scratch)
        for cache in ("cold", "warm"):
            cost = ebmend("lint", inputs.recipes, codes=(0, 1))
            yield f"`lint`, all {len(recipes):,} recipes and their patches, {cache}", cost, peers

    return once


def move(home, inputs):
    recipe = inputs.recipes / "s/scikit-image/scikit-image-0.25.0-foss-2024a.eb"
    many = sorted(inputs.recipes.glob("*/*/*-GCCcore-13.3.0.eb"))[::3][:200]
    paths = f"--robot-paths={inputs.recipes}"

    def once(scratch):
        ebmend = Ebmend(scratch)

        def moved(name, *recipes):
            return ebmend("port", *recipes, "--toolchain=2025b", paths, f"--output={scratch / name}", codes=(0, 1))

        trying = "--try-toolchain=foss,2025b", "--try-update-deps", "--experimental", "--copy-ec"
        peers = {"`eb --try-toolchain --try-update-deps`": eb(scratch, paths, *trying, recipe, scratch / "by-eb")}
        yield "`port --toolchain`, one recipe, cold", moved("cold", recipe), peers
        yield "`port --toolchain`, one recipe, warm", (one := moved("warm", recipe)), peers
        moved("first", *many)
        yield f"`port --toolchain`, {len(many)} recipes, warm", moved("many", *many), {"One recipe": one}

    return once


def upstream(home, inputs):
    """Five recipes of one generation stand for a pull request."""
    change = sorted(inputs.recipes.glob("*/*/*-foss-2025b.eb"))[::30][:5]
    paths = f"--robot-paths={inputs.recipes}"

    def once(scratch):
        costs = [eb(scratch, flag, paths, *change, codes=(0, 1)) for flag in ("--check-contrib", "--check-conflicts")]
        both = Cost(sum(c.seconds for c in costs), sum(c.cpu for c in costs), max(c.mib for c in costs), "")
        peers, ebmend = {"`eb --check-contrib` and `--check-conflicts`": both}, Ebmend(scratch)
        what = f"`lint --profile upstream`, {len(change)} recipes"
        yield f"{what}, cold", ebmend("lint", "--profile=upstream", *change, codes=(0, 1)), peers
        whole = [ebmend("lint", inputs.recipes, codes=(0, 1)) for _ in range(2)][-1]
        # Five others, so that the index is warm and the results for these files are not.
        others = sorted(inputs.recipes.glob("*/*/*-foss-2025b.eb"))[1::30][:5]
        cost = ebmend("lint", "--profile=upstream", *others, codes=(0, 1))
        yield f"{what}, warm", cost, {"A warm `lint` of the whole collection": whole}
        yield f"{what}, again", ebmend("lint", "--profile=upstream", *change, codes=(0, 1)), peers

    return once


def triage(home, inputs):
    folder = made_up.junit_folder(home / "test-reports", 350_000)
    log = made_up.pytest_log(home / "tests.log", 2_000_000)

    def once(scratch):
        for what, path in (("JUnit files", folder), (f"a log of {log.stat().st_size / 1e6:.0f} MB", log)):
            peer = timed(sys.executable, "-c", PARSE_RESULTS, path)
            cost = Ebmend(scratch)("triage", path, "--format", "json", codes=(1,))
            if (tests := json.loads(cost.output)["totals"]["tests"]) != int(peer.output):
                sys.exit(f"ebmend counts {tests} tests in {what}, and the easyblock {peer.output}")
            yield f"`triage`, {tests:,} tests in {what}", cost, {"The PyTorch easyblock's parser": peer}

    return once


def start(home, inputs):
    (script := home / "plain.py").write_text("import argparse\nargparse.ArgumentParser().parse_args()\n")
    (empty := home / "empty.py").write_text("")
    commands = {"An `argparse` script": (sys.executable, script), "An empty script": (sys.executable, empty)}

    def once(scratch):
        for _ in range(10):
            peers = {name: timed(*command, "--help") for name, command in commands.items()}
            yield "`--help`", timed(BIN / "ebmend", "--help"), peers

    return once


JOBS = {
    "check": (check, "recipes", "pytorch"),
    "port": (port, "recipes", "pytorch", "old_pytorch"),
    "lint": (lint, "recipes"),
    "move": (move, "recipes"),
    "upstream": (upstream, "recipes"),
    "triage": (triage,),
    "start": (start,),
}


def measure(job, inputs):
    best = {}
    with tempfile.TemporaryDirectory() as home:
        once = job(Path(home), inputs)
        for _ in range(inputs.runs):
            with tempfile.TemporaryDirectory() as scratch:
                for what, cost, peers in once(Path(scratch)):
                    for name, peer in peers.items():
                        if inputs.cpu:
                            cost, peer = cost._replace(seconds=cost.cpu), peer._replace(seconds=peer.cpu)
                        before = best.get((what, name), (cost, peer))
                        best[what, name] = min(before[0], cost), min(before[1], peer)
    for (what, name), (cost, peer) in best.items():
        ours, theirs = (f"{found.seconds:.3g} s, {found.mib:.0f} MiB" for found in (cost, peer))
        print(f"| {what} | {ours} | {name} | {theirs} | {peer.seconds / cost.seconds:.2f} |", flush=True)


def main():
    def path(text):
        return Path(text).absolute() if text else None

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=f"{', '.join(JOBS)} [all]")
    parser.add_argument("--recipes", type=path, help="the public collection: the folder with a/, b/, ...")
    parser.add_argument("--pytorch", type=path, help="PyTorch 2.6.0's sources, as a tar.gz")
    parser.add_argument("--old-pytorch", type=path, help="those of PyTorch 1.13.1")
    parser.add_argument("--cpu", action="store_true", help="go by CPU time, for a machine that is busy")
    parser.add_argument("--runs", type=int, default=3, help="the best of these counts [3]")
    inputs = parser.parse_args()
    if unknown := set(inputs.jobs) - JOBS.keys():
        parser.error(f"there is no job {min(unknown)}")
    print("| Job | ebmend | Peer | Its cost | Times as fast |\n|---|---|---|---|---|", flush=True)
    for name in inputs.jobs or JOBS:
        job, *needs = JOBS[name]
        if missing := [need for need in needs if not getattr(inputs, need)]:
            print(f"| `{name}` | not run: it needs --{missing[0].replace('_', '-')} | | | |")
        else:
            measure(job, inputs)


if __name__ == "__main__":
    main()
