"""usage: replay.py GIT_DIR WORK study|held-out [--only PULL...] [--as-merged]

Replay merged pull requests that upgrade a Python package, and compare each result with what was merged. GIT_DIR is a
clone of the public recipes, which is only read. WORK gets the collection, the sources and each pull request's outputs.

A pull request is eligible if it adds a recipe for a newer version of software whose own source, in that recipe and in
the latest older one, is on pip's index; the index must list the very file that the merged recipe names. A seed puts the
merges in order. The first 90 with such a recipe are to study, as are the next two sets of 40 eligible ones, each for
other software. The 40 after those, again for other software, are held out. Each starts from the collection as it was
before the merge and from the nearest recipe there. It is told only the new version, the toolchain and the day of the
pull request's first commit with that recipe. Only pip's index is asked for sources, and WORK keeps what it gave for the
next run.

A result is strictly equal if `ebmend diff` finds no difference, and each part has sources with the merged checksums. It
does not matter how a recipe spells the name of a file, nor how it spells that of a package if pip takes it for the
same. It is equal in effect if that holds once `in_effect` has taken from both recipes what eb does not tell apart.

With --as-merged, nothing is replayed. `check` is given each recipe as it was merged, to count its false errors.
"""

import argparse
import itertools
import json
import os
import random
import re
import shutil
import socket
import subprocess
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from ebmend.collection.artifacts import package_key
from ebmend.collection.differences import differences, nearest_recipe
from ebmend.collection.robot import Collection
from ebmend.collection.versions import version_key
from ebmend.config import Settings
from ebmend.eb.info import load_eb_info
from ebmend.errors import EbmendError
from ebmend.net import HttpClient
from ebmend.recipe.checksums import sha256_of
from ebmend.recipe.read import read_recipe
from ebmend.sources.pypi import PackageFile, PackageIndex, pip_settings
from timing import BIN

SEED, STUDIED, HELD_OUT, STUDIED_SETS = 1, 90, 40, 2
LAST_COMMIT, SINCE = "9ba1c109b9", "2025-04-01T00:00:00Z"  # the recipes are for EasyBuild 5 from then on
RECIPES = "easybuild/easyconfigs"
_PYTHON_EASYBLOCKS = ("PythonPackage", "PythonBundle", "CargoPythonPackage", "CargoPythonBundle")
_NAMES_A_SOURCE = re.compile(r"(.*: )?(sources|source_tmpl|source_urls)\b.*")


class Case(NamedTuple):
    date: int
    pull: int
    commit: str
    path: str
    """Of the merged recipe, in the repository."""

    @property
    def software(self):
        return Path(self.path).parent.name


class History:
    """The public repository, and one folder that is moved from commit to commit so that ebmend's index stays warm."""

    def __init__(self, git_dir, work, vocabulary):
        self.top, self.vocabulary = work / "collection", vocabulary
        self.recipes = self.top / RECIPES
        self.recipes.mkdir(parents=True, exist_ok=True)
        self._env = os.environ | {"GIT_DIR": str(git_dir), "GIT_INDEX_FILE": str(work / "index")}
        self._env["GIT_WORK_TREE"] = str(self.recipes)

    def git(self, *words):
        return subprocess.run(["git", *words], env=self._env, cwd=self.recipes, check=True, stdout=-1).stdout

    def read(self, commit, path):
        return read_recipe(self.top / path, self.vocabulary, self.git("show", f"{commit}:{path}"))

    def go_to(self, commit):
        self.git("read-tree", "-u", "--reset", f"{commit}:{RECIPES}")
        self.git("clean", "-fdxq")

    def merges(self):
        log = self.git("log", "--first-parent", f"--since={SINCE}", "--format=%ct %H %s", LAST_COMMIT).decode()
        return re.findall(r"^(\d+) (\w+) Merge pull request #(\d+)", log, re.M)

    def day_written(self, case):
        """The day, in UTC, of the pull request's first commit that has the recipe."""
        span = f"{case.commit}^..{case.commit}"
        times = self.git("log", "--format=%at", span, "--", f":(top){case.path}").split()
        return datetime.fromtimestamp(min(map(int, times), default=case.date), UTC).date()

    def upgrade_in(self, commit):
        """The path of the first eligible recipe that a merge adds."""
        added = self.git("diff-tree", "-r", "--name-only", "--diff-filter=A", f"{commit}^", commit).decode().split("\n")
        for path in (path for path in added if path.startswith(RECIPES) and path.endswith(".eb")):
            try:
                if not source_on_index(new := self.read(commit, path)):
                    continue
                folder = self.git("ls-tree", "--full-tree", "--name-only", f"{commit}^", os.path.dirname(path) + "/")
                others = [self.read(f"{commit}^", name) for name in folder.decode().split("\n") if name.endswith(".eb")]
            except EbmendError:
                continue
            old = max(others, key=lambda other: version_key(other.version), default=None)
            if old and version_key(old.version) < version_key(new.version) and source_on_index(old):
                return path
        return None


def source_on_index(recipe):
    """The software's own source and its place on the index, if the recipe's first URL for it leads there."""
    own = [part for part in recipe.parts if part.sources and part.version == recipe.version]
    own = [part for part in own if package_key(part.name or recipe.name) == package_key(recipe.name)] or own[-1:]
    found = ((part.sources[0], PackageFile.at(url)) for part in own for url in part.sources[0].urls[:1])
    return next((pair for pair in found if pair[1]), None)


def is_listed(case, history):
    """Whether the index really has the source. An extension gets the index's URL also where its file comes by hand."""
    source, package = source_on_index(history.read(case.commit, case.path))
    links = PackageIndex(HttpClient()).links(package, [])
    sha256 = sha256_of(source.checksum, source.filename)
    return any(link.sha256 == sha256 if sha256 else link.filename == package.filename for link in links)


def draw(history, name):
    """The cases of one set. No software is in both."""
    merges = history.merges()
    random.Random(SEED).shuffle(merges)
    found = ((int(date), int(pull), commit, history.upgrade_in(commit)) for date, commit, pull in merges)
    cases = (Case(*row) for row in found if row[-1])
    studied = list(itertools.islice(cases, STUDIED))

    def for_other_software():
        seen = {case.software for case in studied}
        return list(itertools.islice((c for c in cases if c.software not in seen and is_listed(c, history)), HELD_OUT))

    for _ in range(STUDIED_SETS):
        studied += for_other_software()
    return [case for case in studied if is_listed(case, history)] if name == "study" else for_other_software()


def index_only(closed_port):
    """Variables that send the requests for every host but pip's index to a proxy that refuses them."""
    from pip._internal.models.index import PyPI

    index = pip_settings().get("index-url", PyPI.simple_url)
    proxy, hosts = f"http://127.0.0.1:{closed_port}", f"{urlsplit(index).hostname},{PyPI.file_storage_domain}"
    variables = {"http_proxy": proxy, "https_proxy": proxy, "no_proxy": hosts}
    return variables | {name.upper(): value for name, value in variables.items()} | {"PIP_INDEX_URL": index}


def unequal(ours, merged):
    """The differences in meaning, as lines."""

    def files(part):
        return sorted(sha256_of(source.checksum, source.filename) or source.filename for source in part.sources)

    spelled = {package_key(part.name): part.name for part in merged.parts if part.name}
    parts = (part._replace(name=part.name and spelled.get(package_key(part.name), part.name)) for part in ours.parts)
    ours = ours._replace(parts=tuple(parts))

    found = [
        f"{difference.kind}: {difference}"
        for difference in differences(ours, merged)
        if difference.kind != "source"
        and not (difference.kind == "option" and _NAMES_A_SOURCE.fullmatch(difference.name))
    ]
    own = {(part.name, part.version): files(part) for part in ours.parts}
    for part in merged.parts:
        if own.get((part.name, part.version), files(part)) != files(part):
            found.append(f"source: ~ checksums of {part.name or merged.name}")
    return found


def in_effect(recipe):
    """The recipe with one spelling for each thing that eb builds, installs and tests in the same way."""
    is_python = recipe.document.parameters.get("easyblock") in _PYTHON_EASYBLOCKS

    def resolved(value, part):
        if isinstance(value, dict):
            return {key: resolved(item, part) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return type(value)(resolved(item, part) for item in value)
        return part.templates.text(value) if isinstance(value, str) else value

    def command(item):
        text = " ".join(item) if isinstance(item, tuple) and all(isinstance(word, str) for word in item) else item
        # These easyblocks set PYTHONNOUSERSITE for the sanity check, which is all that -s does.
        return re.sub(r"\bpython -s (?=-[cm] )", "python ", text) if is_python and isinstance(text, str) else text

    def plain(options, part):
        options = {key: resolved(value, part) for key, value in options.items()}
        if "sanity_check_commands" in options:
            options["sanity_check_commands"] = [command(item) for item in options["sanity_check_commands"]]
        holder = options if part.name else options.get("options", {})
        if is_python and holder.get("modulename") == (part.name or recipe.name).lower().replace("-", "_"):
            del holder["modulename"]
        return {key: value for key, value in options.items() if (key, value) != ("options", {})}

    parts = [recipe.main._replace(options=plain(recipe.main.options, recipe.main))]
    for part in recipe.parts[1:]:
        has_options = len(part.written) > 2
        parts.append(part._replace(written=(*part.written[:2], plain(part.written[2], part))) if has_options else part)
    loaded = {dependency[:4] for dependency in recipe.dependencies if not dependency.is_for_build}
    dependencies = (one for one in recipe.dependencies if not (one.is_for_build and one[:4] in loaded))
    return recipe._replace(parts=tuple(parts), dependencies=tuple(dependencies))


def run_ebmend(history, env, *words):
    paths = f"--robot-paths={history.recipes}", f"--sourcepath={history.top.parent}/sources"
    command = [BIN / "ebmend", *words, *paths]
    return subprocess.run(command, env=env, cwd=history.top, capture_output=True, text=True, check=False)


def unmet_as_merged(case, history, env):
    """The messages of `unmet-requirement` for the merged recipe, with the sources that earlier runs have fetched."""
    history.go_to(case.commit)
    findings = json.loads(run_ebmend(history, env, "check", case.path, "--offline", "--format=json").stdout)["findings"]
    return [finding["message"] for finding in findings if finding["rule"] == "unmet-requirement"]


def replay(case, history, folder, eb_info, settings, env):
    """Run the three commands, keep their output in `folder`, and return the strict differences and those in effect."""
    history.go_to(f"{case.commit}^")
    merged = history.read(case.commit, case.path)
    with Collection([str(history.recipes)], eb_info, settings) as collection:
        old = nearest_recipe(collection.entry_for(merged), collection)
    shutil.copy(old.path, folder / "old.eb")
    (folder / "merged.eb").write_text(merged.document.text.text)

    def ebmend(*words):
        done = run_ebmend(history, env, *words)
        (folder / f"{words[0]}.txt").write_text(f"{done.stdout}{done.stderr}exit code {done.returncode}\n")
        return done

    move = [f"--toolchain={merged.toolchain.name}/{merged.toolchain.version}", "--with-dependencies"]
    day = f"--as-of={history.day_written(case)}"
    ported = ebmend("port", old.path, f"--to={merged.version}", day, *move * (old.toolchain != merged.toolchain))
    made = sorted(Path(old.path).parent.glob(f"{merged.name}-{merged.version}*.eb"))
    if ported.returncode > 1 or not made:
        return ([f"stopped: {ported.stderr.strip()}"],) * 2
    ebmend("lint", made[0], "--profile=upstream", "--fix")
    # As the line that `port` ends with says, the dependencies that moved are checked too, and first.
    moved = [history.top / path for path in re.findall(r"^created (.*\.eb)$", ported.stdout, re.M)]
    ebmend("check", *(path for path in moved if path != made[0]), made[0], "--fix", day)
    shutil.copy(made[0], folder / "ours.eb")
    ours = read_recipe(made[0], eb_info.vocabulary)
    strict = unequal(ours, merged)
    return strict, strict and unequal(in_effect(ours), in_effect(merged))


def main():
    parser = argparse.ArgumentParser(usage=__doc__.removeprefix("usage: "))
    parser.add_argument("git_dir", type=lambda text: Path(text).resolve())
    parser.add_argument("work", type=lambda text: Path(text).resolve())
    parser.add_argument("set", choices=("study", "held-out"))
    parser.add_argument("--only", type=int, nargs="+")
    parser.add_argument("--as-merged", action="store_true")
    arguments = parser.parse_args()
    os.environ["EBMEND_CACHE_DIR"] = str(arguments.work / "cache")
    eb_info = load_eb_info(settings := Settings.load())
    history = History(arguments.git_dir, arguments.work, eb_info.vocabulary)
    if not (drawn := arguments.work / f"{arguments.set}.json").exists():
        drawn.write_text(json.dumps(draw(history, arguments.set)))
    cases = sorted(Case(*row) for row in json.loads(drawn.read_text()))
    cases = [case for case in cases if case.pull in (arguments.only or [case.pull])]
    if arguments.as_merged:
        found = {case: unmet_as_merged(case, history, os.environ) for case in cases}
        print(*(f"{case.pull}: {message}" for case, messages in found.items() for message in messages), sep="\n")
        print(f"{arguments.set}: {sum(map(bool, found.values()))} of {len(cases)} merged recipes have a finding")
        return
    equal = strictly_equal = 0
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        env = os.environ | index_only(closed.getsockname()[1])
        for case in cases:
            shutil.rmtree(folder := arguments.work / str(case.pull), ignore_errors=True)
            folder.mkdir()
            strict, found = replay(case, history, folder, eb_info, settings, env)
            equal, strictly_equal = equal + (not found), strictly_equal + (not strict)
            verdict = "differs" if found else "equal in effect" if strict else "equal"
            print(f"{case.pull} {Path(case.path).name}: {verdict}", *(found or strict), sep="\n    ", flush=True)
    print(f"{arguments.set}: {equal} of {len(cases)} are equal in effect, and {strictly_equal} strictly")


if __name__ == "__main__":
    main()
