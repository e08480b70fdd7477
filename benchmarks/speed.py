"""Time a command and a peer that does the least such a job needs, by turns, and print their ratio.

speed.py check RECIPE ARCHIVE    against tar and GNU patch
speed.py lint FOLDER             against EasyBuild's parser, which only reads the recipes
speed.py triage PATH             against a bare parse of a folder of JUnit files, or one regex on each line of a log
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from xml.etree import ElementTree

PARSE = """
import pathlib, sys
from easybuild.framework.easyconfig.parser import EasyConfigParser
for path in pathlib.Path(sys.argv[1]).glob("*/*/*.eb"):
    EasyConfigParser(str(path)).get_config_dict(validate=False)
"""


class Ebmend:
    def __init__(self, cache, *words):
        self.cache, self.words, self.peak = cache, words, 0

    def __call__(self, *words):
        command = [sys.executable, "-m", "ebmend", *(words or self.words), "--format", "json"]
        env = os.environ | {"EBMEND_CACHE_DIR": self.cache, "EBMEND_OFFLINE": "1"}
        with subprocess.Popen(command, env=env, stdout=subprocess.PIPE) as process:
            output = process.stdout.read()
            self.peak = os.wait4(process.pid, 0)[2].ru_maxrss / 1024
        return json.loads(output)


def check(scratch, recipe, archive):
    ebmend = Ebmend(scratch, "check", recipe, "--source", archive)
    # EasyBuild's facts are asked for once on each machine, so that is left out.
    patches = [patch["path"] for patch in ebmend("show", recipe)["recipes"][0]["patches"]]

    def peer():
        tree = tempfile.mkdtemp(dir=scratch)
        subprocess.run(["tar", "xf", archive, "-C", tree, "--strip-components=1"], check=True)
        for patch in patches:
            subprocess.run(["patch", "-p1", "-f", "-i", patch], cwd=tree, capture_output=True)

    return peer, {"cold": ebmend, "warm": ebmend}


def lint(scratch, folder):
    ebmend = Ebmend(scratch, "lint", folder)
    return lambda: subprocess.run([sys.executable, "-c", PARSE, folder], check=True), {"cold": ebmend, "warm": ebmend}


def triage(scratch, path):
    def parse():
        for file in Path(path).rglob("*.xml"):
            for _, element in ElementTree.iterparse(file):
                element.clear()

    def scan():
        pattern = re.compile("FAILED|Error")
        with open(path, errors="replace") as log:
            for line in log:
                pattern.search(line)

    return parse if os.path.isdir(path) else scan, {"cold": Ebmend(scratch, "triage", path)}


def main():
    jobs = {job.__name__: job for job in (check, lint, triage)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("job", choices=jobs)
    parser.add_argument("paths", nargs="+", type=os.path.abspath)
    parser.add_argument("--runs", type=int, default=3, help="the best of these counts [3]")
    arguments = parser.parse_args()
    best, peak = {}, {}
    for _ in range(arguments.runs):
        with tempfile.TemporaryDirectory() as scratch:
            peer, ours = jobs[arguments.job](scratch, *arguments.paths)
            for name, action in {"peer": peer, **ours}.items():
                start = time.perf_counter()
                action()
                best[name] = min(best.get(name, float("inf")), time.perf_counter() - start)
                if name in ours:
                    peak[name] = max(peak.get(name, 0), action.peak)
    print(f"peer  {best['peer']:.2f} s")
    for name, mib in peak.items():
        print(f"{name}  {best[name]:.2f} s, {best['peer'] / best[name]:.2f} times as fast, {mib:.0f} MiB")


if __name__ == "__main__":
    main()
