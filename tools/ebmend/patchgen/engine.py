"""Run a rule, and make of its edits a patch that is known to apply."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ebmend import vcs
from ebmend.errors import EbmendError
from ebmend.patch.apply import ApplyOptions, apply
from ebmend.patch.level import guess_level
from ebmend.patch.parse import parse_patch
from ebmend.patch.tree import Tree
from ebmend.patch.write import diff_file
from ebmend.patchgen.header import PatchHeader, PatchMetadata, one_line, read_header, write_header
from ebmend.patchgen.logs import FailedTest, read_failures, without_noise
from ebmend.patchgen.module import PythonFile, SourceEdit
from ebmend.patchgen.rule import GivenOptions, NoMatchError, Rewrite, RuleInput
from ebmend.patchgen.rules import load_rule
from ebmend.series.patch_store import numbered, safe_name
from ebmend.series.source_tree import SourceTree
from ebmend.test_ids import parse_id

_LONGEST_TOPIC = 80


@dataclass(frozen=True, slots=True)
class GeneratedPatch:
    """A patch that a rule made, and that is known to apply."""

    name: str
    """`Name-version_what.patch`"""
    data: bytes
    description: str
    tests: tuple[str, ...]
    sources: SourceTree
    """With the patch applied, for the next one to go on top."""
    rule: str
    files: tuple[str, ...]
    level: int | None
    """To be written in the recipe, where eb cannot guess it."""
    notes: tuple[str, ...]

    @property
    def tree(self) -> Tree:
        return self.sources.tree

    def fits(self, sources: SourceTree, own: "GeneratedPatch") -> bool:
        """Whether this patch can stand in for `own`, which was made for `sources`: no fuzz, and the same result."""
        if (self.name.partition("_")[0], self.files, self.level) != (own.name.partition("_")[0], own.files, own.level):
            return False
        outcome = apply(parse_patch(self.data), sources.tree, ApplyOptions(sources.folder, level=1, fuzz=0))
        after = replace(sources, tree=outcome.tree)
        return outcome.applied and all(after.read(path) == own.sources.read(path) for path in own.files)


def _rewrite(
    rule_name: str,
    options: GivenOptions,
    sources: SourceTree,
    reason: str,
    failures: Sequence[FailedTest],
    is_again: bool = False,
) -> tuple[GivenOptions, Rewrite]:
    """Run a rule. Return its complete options, and what it would change."""
    rule, reason = load_rule(rule_name), one_line(reason)
    if failures:
        options = {"test": [str(failure.test) for failure in failures], **options}
    typed = rule.complete(options)
    if rule.needs_reason and not reason:
        raise EbmendError(f"{rule_name} needs a reason", "say with --reason why the test cannot pass")
    known = None if options.get("log") is None else read_failures(options["log"])
    if failures:
        known = [FailedTest(parse_id(test or ""), without_noise(text)) for test, text in failures if text]
    try:
        return typed._asdict(), rule.rewrite(RuleInput(typed, sources, reason, known, bool(failures), is_again))
    except RecursionError as error:
        message = f"{rule_name} met an expression in {sources.label} that is nested too deeply"
        raise EbmendError(message, "write this patch by hand") from error


def require_match(rule_name: str, failure: FailedTest, sources: SourceTree, reason: str) -> None:
    """Raise the rule's error if it cannot mend this failure. This is much quicker than making the patch."""
    _rewrite(rule_name, {}, sources, reason, [failure])


def generate(
    rule_name: str,
    options: GivenOptions,
    sources: SourceTree,
    metadata: PatchMetadata | None = None,
    *,
    failures: Sequence[FailedTest] = (),
    is_again: bool = False,
) -> GeneratedPatch:
    """Make a patch by a rule. `failures`, from a run of these sources, stand in for the options `test` and `log`."""
    rule, metadata = load_rule(rule_name), metadata or PatchMetadata()
    options, rewrite = _rewrite(rule_name, options, sources, metadata.reason, failures, is_again)
    files = _edited(rewrite.edits, sources)
    if not files:
        raise NoMatchError(
            f"{rule_name} has nothing to change in {sources.label}", "the sources may have the fix already"
        )

    logs = {option.name for option in rule.options if option.kind == "log"}
    recorded = {
        name: value
        for name, value in {**options, **rewrite.record}.items()
        if name not in logs and value is not None and value is not False and value != []
    }
    description, tests = one_line(metadata.description) or rewrite.description, tuple(dict.fromkeys(rewrite.tests))
    data = write_header(PatchHeader(rule_name, recorded, tests, replace(metadata, description=description)))
    data += b"".join(diff_file(path, sources.read(path), new) for path, new in files.items())

    patch = parse_patch(data)
    outcome = apply(patch, sources.tree, ApplyOptions(sources.folder, level=1, fuzz=0))
    after = replace(sources, tree=outcome.tree)
    if outcome.verdict != "clean" or outcome.warnings or any(after.read(path) != files[path] for path in files):
        cause = next((notice.message for notice in (*outcome.problems, *outcome.warnings)), "it gives another result")
        raise EbmendError(f"the patch for {', '.join(files)} would not apply: {cause}", "write this one by hand")
    guess = guess_level(patch, sources.tree, sources.folder)
    level = None if guess and guess.level == 1 else 1
    name = _file_name(sources, metadata.topic or rewrite.topic)
    after = replace(after, taken=sources.taken | {name})
    notes = tuple(dict.fromkeys(rewrite.notes))
    return GeneratedPatch(name, data, description, tests, after, rule_name, tuple(files), level, notes)


def again(data: bytes, sources: SourceTree, name: str = "") -> GeneratedPatch:
    """Make a generated patch anew for other sources. `name` is its file name, whose `what` is then kept."""
    header = read_header(data)
    if header is None:
        hint = "only a patch from `ebmend patch generate`, with its header intact, can be made again"
        raise EbmendError(f"{name or 'the patch'} was not generated by a rule", hint)
    topic = re.sub(r"^.*?-v?\d[^_]*_", "", name.removesuffix(".patch"))
    return generate(header.rule, header.options, sources, replace(header.metadata, topic=topic), is_again=True)


def git_author(folder: Path) -> str:
    """`Name <address>` as git has them for a commit in this folder, or as much of that as is set."""

    def setting(key: str) -> str:
        try:
            return os.environ.get(f"GIT_AUTHOR_{key.upper()}") or vcs.git(folder, "config", f"user.{key}").strip()
        except EbmendError:
            return ""

    name, address = setting("name"), setting("email")
    return f"{name} <{address}>".strip() if address else name


def _edited(edits: Sequence[SourceEdit], sources: SourceTree) -> dict[str, bytes]:
    paths = sorted({edit.path for edit in edits})
    files = {
        path: sources.parsed(path, PythonFile).edited([edit for edit in edits if edit.path == path]) for path in paths
    }
    return {path: data for path, data in files.items() if data != sources.read(path)}


def _file_name(sources: SourceTree, topic: str) -> str:
    def safe(text: str) -> str:
        return safe_name(text).strip("-.")

    prefix = safe("-".join(filter(None, (sources.name, sources.version))))
    stem = "_".join(filter(None, (prefix, safe(topic[:_LONGEST_TOPIC]) or "fix")))
    return next(name for name in numbered(stem) if name not in sources.taken)
