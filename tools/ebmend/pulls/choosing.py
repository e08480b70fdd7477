"""Which files of staged pull requests a command works on."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ebmend import fs
from ebmend.collection.users import as_typed
from ebmend.config import Settings
from ebmend.eb.info import EasyBuildInfo
from ebmend.errors import EbmendError
from ebmend.github.client import GitHub
from ebmend.lint.change import ChangeUnderReview
from ebmend.lint.targets import LintFiles, changed_targets, find_targets
from ebmend.pr_checkout.staging import StagedPullRequest
from ebmend.recipe.model import PATCH_ENDINGS
from ebmend.recipe.search import RepositoryLayout, files_under, find_recipes, letter_of
from ebmend.report.codec import to_json

_USUAL_ROOTS = ("easybuild/easyconfigs", "easyconfigs", "patches")
_MOST_ORIGINS = 30


class PullRequestFiles:
    """Staged pull requests, and the recipes, patches and easyblocks that they bring."""

    def __init__(self, github: GitHub, staged: Sequence[StagedPullRequest], settings: Settings) -> None:
        self.github, self.staged = github, staged
        self._tell = github.progress.notice
        # A head that stands alone may be years old, so the trees that follow the target branch go first.
        ordered = sorted(self.of_recipes, key=lambda item: item.tree == "head")
        self.settings = replace(
            settings, staged=tuple(dict.fromkeys(root for item in ordered for root in _roots(item)))
        )
        """With the pull requests first on the robot path."""

    @property
    def of_recipes(self) -> list[StagedPullRequest]:
        return [item for item in self.staged if item.kind == "recipes"]

    def change(self) -> ChangeUnderReview:
        """What the pull requests do to recipes and patches."""
        items = self.of_recipes
        earlier = {item.folder / name: text.encode("latin-1") for item in items for name, text in item.earlier.items()}
        files = [path for item in items for path in item.paths]
        return ChangeUnderReview(files, earlier.get, items[0].pull.repo if items else "")

    def to_json(self) -> dict[str, Any]:
        items = [to_json(item.record()) for item in self.staged]
        return {
            "pull_request": {key: items[0][key] for key in ("number", "head_sha", "base_sha")},
            "pull_requests": items,
        }

    def targets(self, names: Sequence[str], eb_info: EasyBuildInfo) -> LintFiles:
        """What `lint` examines."""
        found = find_targets(self._resolved(names), eb_info, self.settings) if names else self._changed(eb_info)
        self._tell_origins(found.recipes, eb_info)
        return found

    def recipes(self, names: Sequence[str], eb_info: EasyBuildInfo) -> list[Path]:
        """Return the named recipes, or else those that the pull requests affect."""
        found = find_recipes(self._resolved(names), eb_info.site) if names else self._changed(eb_info).recipes
        self._tell_origins(found, eb_info)
        return found

    def to_build(self, names: Sequence[str], eb_info: EasyBuildInfo) -> list[Path]:
        """The recipes to build. Unlike `recipes`, this raises if there are none."""
        if not (found := self.recipes(names, eb_info)):
            pulls = " and ".join(str(item.pull.ref) for item in self.of_recipes)
            hint = "name the recipes to build; any easyblocks that it changes are used for them"
            raise EbmendError(f"there is nothing to build in {pulls}", hint)
        return found

    def _changed(self, eb_info: EasyBuildInfo) -> LintFiles:
        """The changed recipes and patches, and the recipes that use such a patch."""
        paths = [path for item in self.of_recipes for path in item.paths if not _is_aside(path, item.folder)]
        found = changed_targets(paths, eb_info, self.settings)
        # A recipe that two trees have is taken from the pull request that changes it.
        own, recipes = set(paths), dict[str, Path]()
        for path in sorted(map(Path.absolute, found.recipes), key=lambda path: path not in own):
            recipes.setdefault(str(path) if path in own else self._inner(path), path)
            recipes.setdefault(self._inner(path), path)
        return LintFiles(list(dict.fromkeys(recipes.values())), [path.absolute() for path in found.patches])

    def _inner(self, path: Path) -> str:
        return next((str(path.relative_to(i.folder)) for i in self.staged if path.is_relative_to(i.folder)), str(path))

    def _resolved(self, names: Sequence[str]) -> list[str]:
        """Names and relative paths mean the pull request's files, where it has them."""
        return [str(next(self._candidates(name), name)) for name in names]

    def _candidates(self, name: str) -> Iterator[Path]:
        if not fs.stays_inside(name):
            return
        spellings = (name, f"{name}.eb")
        for item in self.of_recipes:
            changed = (path for path in item.paths if path.name in spellings or path == item.folder / name)
            yield from (path for path in changed if os.path.isfile(path))
        yield from (item.folder / name for item in self.of_recipes if os.path.exists(item.folder / name))
        for root in () if "/" in name else self.settings.staged:
            yield from (path for path in files_under(Path(root), (".eb", *PATCH_ENDINGS)) if path.name in spellings)

    def easyblocks(self) -> list[Path]:
        """Return the easyblocks that the pull requests change."""
        found: dict[str, tuple[StagedPullRequest, Path]] = {}
        for item in self.staged:
            if not (paths := _easyblocks_of(item)) and item.kind == "easyblocks":
                raise EbmendError(f"{item.pull.ref} changes no easyblock", "check the number, or give its URL")
            for path in paths:
                if "," in str(path):
                    raise EbmendError(f"eb cannot include {path}, which has a comma", "rename it, or move the cache")
                other, first = found.setdefault(path.name, (item, path))
                if first != path:
                    message = f"{other.pull.ref} and {item.pull.ref} each have their own {path.name}"
                    raise EbmendError(message, "include one of them")
        for name, (item, _) in found.items():
            self._tell(f"easyblock {name}: from {item.pull.ref}")
        return [path for _, path in found.values()]

    def _tell_origins(self, recipes: Sequence[Path], eb_info: EasyBuildInfo) -> None:
        if not recipes:
            self._tell("no recipe is changed, nor any patch that a recipe uses")
        changed = {item.pull.ref: set(item.paths) for item in self.of_recipes}
        for path in (Path(os.path.abspath(path)) for path in recipes[:_MOST_ORIGINS]):
            holders = [item for item in self.of_recipes if path.is_relative_to(item.folder)]
            changers = [str(item.pull.ref) for item in holders if path in changed[item.pull.ref]]
            if not holders:
                self._tell(f"{path.name}: from {path.parent}, not from a pull request")
                continue
            origin = " and ".join(changers) or f"the tree of {holders[0].pull.ref}, which does not change it"
            name = path.parent.name
            inner = ("", name, f"{letter_of(name)}/{name}")
            others = (Path(root, folder, path.name) for root in eb_info.site.robot_paths for folder in inner)
            hidden = next((f", in place of {other}" for other in others if os.path.isfile(other)), "")
            self._tell(f"{path.name}: from {origin}{hidden}")
        if len(recipes) > _MOST_ORIGINS:
            self._tell(f"and {len(recipes) - _MOST_ORIGINS:,} more")

    def shortener(self) -> Callable[[str], str]:
        """What makes a text give its paths from the top of the repository."""
        tops = "|".join(re.escape(f"{item.folder}/"[1:]) for item in self.staged)
        near = "|".join(re.escape(f"{as_typed(item.folder)}/".lstrip("/")) for item in self.staged)
        # In a diff's `a/` and `b/`, the slash is shared with the path.
        pattern = re.compile(rf"/(?:{tops})|^(--- a/|\+\+\+ b/|)(?:{near})")
        return lambda text: pattern.sub(r"\1", text)


def _easyblocks_of(item: StagedPullRequest) -> list[Path]:
    """A site may keep its easyblocks in the repository of its recipes."""
    homes = (item.folder / "easybuild/easyblocks", item.folder / "easyblocks")
    paths = [path for path in item.paths if any(map(path.is_relative_to, homes))]
    return [path for path in paths if path.suffix == ".py" and path.stem != "__init__" and path.is_file()]


def _roots(item: StagedPullRequest) -> list[str]:
    usual = [str(item.folder / name) for name in _USUAL_ROOTS if (item.folder / name).is_dir()]
    recipes = [path for path in item.paths if path.suffix == ".eb" and not _is_aside(path, item.folder)]
    own = [root for path in recipes if os.path.isfile(path) for root in RepositoryLayout.around(path).roots]
    inside = [root for root in dict.fromkeys([*own, *usual]) if Path(root).is_relative_to(item.folder)]
    return inside or [str(item.folder)]


def _is_aside(path: Path, top: Path) -> bool:
    """An archived recipe, or one of the test suite's, which may be broken on purpose."""
    parts = path.relative_to(top).parts
    return "__archive__" in parts or (parts[0] in ("test", "tests") and any((top / n).is_dir() for n in _USUAL_ROOTS))
