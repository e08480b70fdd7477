"""Which rules count: from flags, and from the `.ebmend.toml` of the repository that a file is in."""

import fnmatch
import functools
import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ebmend import fs, toml
from ebmend.errors import EbmendError
from ebmend.lint.change import ChangeUnderReview
from ebmend.lint.finding import Finding
from ebmend.lint.registry import PROFILES, Profile, all_rules, default_rules
from ebmend.texts import decode
from ebmend.wording import did_you_mean

FILE_NAME = ".ebmend.toml"
_KEYS = ("select", "extend-select", "ignore", "exclude", "per-file-ignores", "profile")


class RuleChoice(NamedTuple):
    """What `--select`, `--extend-select`, `--ignore` and `--profile` say, or the keys of the same names."""

    select: tuple[str, ...] = ()
    """In place of the rules that are on by default."""
    extend: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    profile: Profile | None = None

    def applied_to(self, rules: frozenset[str]) -> frozenset[str]:
        """These rules, changed as this choice says."""
        return frozenset(self.select or rules).union(self.extend).difference(self.ignore)


def rule_names(names: Iterable[str], where: str) -> tuple[str, ...]:
    """Split lists with commas, and refuse a name that is no rule's."""
    found = tuple(name for item in names for name in item.replace(",", " ").split())
    for name in found:
        if name not in all_rules():
            hint = did_you_mean(name, all_rules()) or "`ebmend lint --list-rules` names them"
            raise EbmendError(f"{where}: there is no rule {name}", hint)
    return found


class _Configuration(NamedTuple):
    folder: str
    rules: frozenset[str]
    ignored: Mapping[str, Iterable[str]]
    """Rules by pattern of path."""
    profile: Profile
    plain_rules: frozenset[str]
    """Those that would count without the profile."""


class RuleSelection:
    """Says which rules count for each file."""

    def __init__(self, flags: RuleChoice | None = None, change: ChangeUnderReview | None = None) -> None:
        self.change = change
        self._flags = flags or RuleChoice()
        self._by_folder: dict[str, _Configuration] = {}
        self._to_run: dict[str, tuple[frozenset[str], str]] = {}

    def reviewing(self, change: ChangeUnderReview) -> "RuleSelection":
        """This selection for a change. One that is meant for upstream gets that profile, unless another is chosen."""
        return RuleSelection(self._flags, change)

    def to_run(self, path: str | Path) -> frozenset[str]:
        """The rules to run on a file. The default ones always run, so that one cached result serves most selections."""
        return self._with_defaults(path)[0]

    def key(self, path: str | Path) -> str:
        """A text that differs where `to_run` does."""
        return self._with_defaults(path)[1]

    def _with_defaults(self, path: str | Path) -> tuple[frozenset[str], str]:
        folder = str(path).rpartition("/")[0]
        if folder not in self._to_run:
            rules = self._configuration(os.path.dirname(os.path.abspath(path))).rules
            self._to_run[folder] = _with_defaults(rules)
        return self._to_run[folder]

    def counts(self, rule: str, path: str | Path) -> bool:
        """Whether a finding of this rule in this file is reported."""
        path = os.path.abspath(path)
        configuration = self._configuration(os.path.dirname(path))
        inner = path[len(configuration.folder) :].lstrip("/")
        return rule in configuration.rules and not any(
            rule in rules and _matches(inner, pattern) for pattern, rules in configuration.ignored.items()
        )

    def kept(self, findings: Iterable[Finding], settled: Callable[[str], bool] = lambda path: False) -> list[Finding]:
        """The findings that count, with the profile's severities. Those in the `settled` files get the usual ones."""
        kept = []
        for finding in findings:
            if self.counts(finding.rule, finding.path):
                configuration = self._configuration(os.path.dirname(os.path.abspath(finding.path)))
                if not (finding.upstream and configuration.profile == "upstream"):
                    kept.append(finding)
                elif self.change.has(finding.path) if self.change else not settled(finding.path):
                    kept.append(finding._replace(severity="error"))
                elif finding.rule in configuration.plain_rules:
                    kept.append(finding)
        return kept

    def _combined(self, folder: str, choice: RuleChoice, ignored: Mapping[str, Iterable[str]]) -> _Configuration:
        """The flags go before a file's choice."""
        implied: Profile = "upstream" if self.change and self.change.is_for_upstream else "default"
        profile = self._flags.profile or choice.profile or implied
        rules, plain = (self._flags.applied_to(choice.applied_to(default_rules(name))) for name in (profile, "default"))
        return _Configuration(folder, rules, ignored, profile, plain)

    def _configuration(self, folder: str) -> _Configuration:
        """The nearest file from this folder up to the top of its git repository."""
        if folder not in self._by_folder:
            file, parent = os.path.join(folder, FILE_NAME), os.path.dirname(folder)
            if os.path.exists(file):
                found = self._read(Path(file))
            elif parent == folder or os.path.exists(os.path.join(folder, ".git")):
                found = self._combined(folder, RuleChoice(), {})
            else:
                found = self._configuration(parent)
            self._by_folder[folder] = found
        return self._by_folder[folder]

    def _read(self, path: Path) -> _Configuration:
        text = decode(fs.read_bounded(path, fs.MIB, "configuration"))[0]
        try:
            whole = toml.parse(text, path)
        except ValueError as error:
            raise EbmendError(f"{path} is not valid TOML: {error}", "correct it") from error
        table = whole.get("lint", {})
        if stray := [key for key in whole if key in _KEYS] or ["lint"] * (not isinstance(table, dict)):
            raise EbmendError(f"{path}: `{stray[0]}` is outside the [lint] table", "put a line [lint] above it")
        for key in table.keys() - set(_KEYS):
            raise EbmendError(f"{path}: [lint] has no key {key}", did_you_mean(key, _KEYS) or "use " + ", ".join(_KEYS))

        def texts(value: Any, key: str) -> list[str]:
            if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
                raise EbmendError(f"{path}: `{key}` is not a list of texts", f'write {key} = ["...", "..."]')
            return value

        select, extend, ignore = (rule_names(texts(table.get(key, []), key), str(path)) for key in _KEYS[:3])
        if table.get("profile", "default") not in PROFILES:
            raise EbmendError(f"{path}: there is no profile {table['profile']}", "choose one of " + ", ".join(PROFILES))
        choice = RuleChoice(select, extend, ignore, table.get("profile"))
        per_file = table.get("per-file-ignores", {})
        if not isinstance(per_file, dict):
            raise EbmendError(f"{path}: `per-file-ignores` is not a table", 'write lines like "old/*" = ["file-name"]')
        ignored: dict[str, Iterable[str]] = {key: rule_names(texts(v, key), str(path)) for key, v in per_file.items()}
        ignored |= dict.fromkeys(texts(table.get("exclude", []), "exclude"), all_rules())
        return self._combined(str(path.parent), choice, ignored)


@functools.cache
def _with_defaults(rules: frozenset[str]) -> tuple[frozenset[str], str]:
    return rules | default_rules(), fs.key_of(sorted(rules - default_rules()))


def _matches(path: str, pattern: str) -> bool:
    """A pattern fits the path, a folder that it is in, or its file name."""
    pattern = pattern.rstrip("/")
    return any(fnmatch.fnmatchcase(path, form) for form in (pattern, f"{pattern}/*", f"*/{pattern}"))
