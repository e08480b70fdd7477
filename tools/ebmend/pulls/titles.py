"""The title, branch name and commit message of a pull request, in the forms that EasyBuild's reviewers know."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import PurePosixPath

from ebmend.markdown import clipped
from ebmend.pulls import checksums_json
from ebmend.pulls.layout import ProposedChange
from ebmend.recipe.model import Recipe
from ebmend.wording import some_of

MOST_TITLE = 256
_VERBS = {"added": "adding", "changed": "updating", "removed": "removing"}


def _commonest(values: Iterable[str]) -> str:
    count = Counter(values)
    return ",".join(sorted(value for value in count if count[value] == max(count.values())))


def _first(values: Sequence[str], most: int) -> str:
    return ", ".join([*values[:most], *["..."] * (len(values) > most)])


def conventional_title(recipes: Sequence[Recipe]) -> str:
    """A title in upstream's form, such as `{ai}[foss/2023a] PyTorch v2.1.2 w/ CUDA 12.1.1`."""
    classes = _commonest(recipe.main.text("moduleclass") or "base" for recipe in recipes)
    chains = (recipe.toolchain for recipe in recipes)
    toolchains = _commonest("system/system" if chain.name == "system" else str(chain) for chain in chains)
    software = list(dict.fromkeys(f"{recipe.name} v{recipe.version}" for recipe in recipes))
    suffixes = sorted({recipe.version_suffix.strip("-").replace("-", " ") for recipe in recipes} - {""})
    return f"{{{classes}}}[{toolchains}] {_first(software, 3)}" + (f" w/ {_first(suffixes, 2)}" if suffixes else "")


def commit_message(changes: Sequence[ProposedChange]) -> str:
    """A commit message in upstream's form, such as `adding easyconfigs: a.eb and patches: b.patch`."""
    clauses = []
    for action, verb in _VERBS.items():
        names = [PurePosixPath(change.path).name for change in changes if change.action == action]
        recipes = [name for name in names if name.endswith(".eb")]
        patches = [name for name in names if not name.endswith(".eb") and name != checksums_json.NAME]
        lists = [f"{kind}: {some_of(n)}" for kind, n in (("easyconfigs", recipes), ("patches", patches)) if n]
        lists += [checksums_json.NAME] * (checksums_json.NAME in names)
        if lists:
            clauses.append(f"{verb} {' and '.join(lists)}")
    return "; ".join(clauses)


def title_of(changes: Sequence[ProposedChange]) -> str:
    """The conventional title announces new recipes, so a pull request without any says what it changes."""
    new = [change.recipe for change in changes if change.recipe and change.action == "added"]
    title = " ".join((conventional_title(new) if new else commit_message(changes)).split())
    return clipped(title, MOST_TITLE)


def branch_name(changes: Sequence[ProposedChange]) -> str:
    """The same for the same files, so that a second try finds the branch of the first."""
    first = next((change for change in changes if change.recipe), changes[0])
    words = re.sub(r"[^A-Za-z0-9+]+", lambda gap: "." if gap[0] == "." else "-", PurePosixPath(first.path).stem)
    return f"{'add' if first.action == 'added' else 'update'}-{words[:100].strip('.-').removesuffix('.lock')}"
