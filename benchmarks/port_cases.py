"""Upgrades that the maintainers of the public recipes have made, and what they did with each patch."""

import hashlib
import itertools
import re
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from ebmend.errors import EbmendError
from ebmend.recipe.checksums import sha256_of
from ebmend.recipe.read import read_recipe
from ebmend.recipe.search import files_under
from ebmend.sources.pypi import PackageFile

MOST_UPGRADES = 6  # of one package, so that none decides the figure
_WEIGHTS = {"remade": 3, "kept": 1, "dropped": 1}


class Use(NamedTuple):
    """One recipe's use of a release."""

    package: str
    version: str
    file: str
    sha256: str
    project: str
    """Its name on the Python package index, if the recipe gets it there."""
    patches: tuple[str, ...]
    is_plain: bool
    """Whether it has one source, and eb guesses how each patch is applied to it."""


def uses(collections, vocabulary):
    seen = set()
    for collection in collections:
        for path in files_under(collection, (".eb",)):
            if path.name in seen:
                continue
            seen.add(path.name)
            try:
                recipe = read_recipe(path, vocabulary)
            except EbmendError:
                continue
            yield from filter(None, (_use(recipe, part) for part in recipe.parts if part.sources))


def _use(recipe, part):
    source = part.sources[0]
    if not (sha256 := sha256_of(source.checksum, source.name)):
        return None
    entries = [entry for entry in part.patches if entry.copy is None and entry.parameter == "patches"]
    paths = [recipe.path.with_name(entry.filename) for entry in entries]
    is_plain = (
        all(other.is_crate for other in part.sources[1:])
        and not any(entry.sourcepath or entry.opts or entry.level is not None for entry in entries)
        and all(path.suffix == ".patch" and path.is_file() for path in paths)
    )
    indexed = source.urls and not source.git_config and PackageFile.at(source.urls[0])
    project = indexed.project if indexed and part.version in indexed.filename else ""
    package = re.sub(r"[-_.]+", "-", project or part.name or recipe.name).lower()
    return Use(package, part.version, source.filename, sha256, project, tuple(map(str, paths)), is_plain)


def upgrades(all_uses, can_be_had, most_packages):
    """From each release with patches to the next one that can be had, for the packages with most to port."""
    releases = defaultdict(lambda: defaultdict(list))
    for use in all_uses:
        releases[use.package][use.version].append(use)
    cases = []
    for package, versions in sorted(releases.items()):
        ordered = sorted((v for v in versions if any(map(can_be_had, versions[v]))), key=_in_order)
        found = [_upgrade(versions[old], versions[new], can_be_had) for old, new in itertools.pairwise(ordered)]
        cases.append([{"package": package, **upgrade} for upgrade in found if upgrade][-MOST_UPGRADES:])

    def weight(own):
        return sum(_WEIGHTS[entry["maintainers"]] for case in own for entry in case["patches"])

    return [case for own in sorted(cases, key=weight, reverse=True)[:most_packages] for case in own]


def set_of(package, seen):
    """`seen` are the packages on which the code was developed."""
    return "study" if package in seen or hashlib.sha256(package.encode()).digest()[0] % 3 == 0 else "held-out"


def _in_order(version):
    return [int(number) for number in re.findall(r"\d+", version)], version


def _upgrade(before, after, can_be_had):
    old, new = (max(filter(can_be_had, side), key=lambda use: len(use.patches)) for side in (before, after))
    if not (old.patches and old.is_plain and new.is_plain) or old.sha256 == new.sha256:
        return None
    theirs = sorted({path for use in after for path in use.patches if Path(path).is_file()})
    known = {Path(path).name for use in before for path in use.patches}
    return {
        "old": old._asdict(),
        "new": new._asdict(),
        "patches": [{"patch": path, **_fate(path, theirs, known)} for path in old.patches],
    }


def _fate(path, theirs, known):
    """A new patch is the old one re-made if it has the same topic in its name, or mostly the same changed lines."""
    if any(Path(other).name == Path(path).name for other in theirs):
        return {"maintainers": "kept"}
    own = _changed_lines(path)

    def likeness(other):
        lines = _changed_lines(other)
        return (_topic(other) == _topic(path)) + len(own & lines) / max(len(own | lines), 1)

    best = max((other for other in theirs if Path(other).name not in known), key=likeness, default=None)
    return (
        {"maintainers": "remade", "remade_as": best} if best and likeness(best) >= 0.3 else {"maintainers": "dropped"}
    )


def _topic(path):
    return re.sub(r"[\W_]+|v?\d[\d.]*", "", Path(path).stem.lower())


def _changed_lines(path):
    lines = re.findall(r"^[-+](?!-- |\+\+ ).*\w.*", Path(path).read_text("latin-1"), re.M)
    return {"".join(line.split()) for line in lines}
