"""Every rule: its name, its severity and what it is about. `docs/rules.md` has an example of each."""

from typing import Literal, NamedTuple

Severity = Literal["error", "warning"]


class LintRule(NamedTuple):
    severity: Severity
    summary: str
    fixes: bool = False
    """Whether `--fix` can mend some of its findings."""
    on_by_default: bool = True


RULES = {
    "unreadable": LintRule("error", "The file cannot be read or evaluated."),
    "encoding": LintRule("error", "The recipe is saved in a way that eb cannot read.", fixes=True),
    "misread-by-eb": LintRule(
        "error", "It is valid Python, but eb drops a part, refuses it or takes another easyblock."
    ),
    "schema": LintRule("error", "A parameter is missing, or its value has the wrong form."),
    "unknown-parameter": LintRule("warning", "A name is no parameter of EasyBuild or of the easyblock."),
    "duplicate-key": LintRule("warning", "A dict key or a parameter is set twice, so the first value is lost."),
    "missing-comma": LintRule("error", "Two items of a list run together.", fixes=True),
    "stray-whitespace": LintRule("error", "A name or URL starts or ends with whitespace.", fixes=True),
    "file-name": LintRule("warning", "The file name disagrees with the name, version, toolchain and suffix."),
    "cuda-mismatch": LintRule("error", "The CUDA version in the suffix is not that of the dependency."),
    "duplicate-dependency": LintRule("warning", "A dependency is listed twice.", fixes=True),
    "unordered-dependencies": LintRule(
        "warning", "Dependencies are a set, so their order is left to chance.", fixes=True
    ),
    "missing-dependency": LintRule("error", "No recipe on the robot path provides a dependency.", on_by_default=False),
    "missing-patch": LintRule("error", "A patch cannot be found."),
    "duplicate-patch": LintRule("error", "A patch is listed twice.", fixes=True),
    "shadowed-patch": LintRule("warning", "A patch hides another file of the same name."),
    "unused-patch": LintRule("warning", "No recipe of the repository uses a patch."),
    "identical-patch": LintRule("warning", "Two patches of one piece of software make the same changes."),
    "undescribed-patch": LintRule("warning", "A patch does not say what it is for."),
    "malformed-patch": LintRule("error", "GNU patch or eb would refuse a patch whatever the sources hold."),
    "dead-patch-section": LintRule("warning", "GNU patch silently ignores a part of a patch."),
    "wrong-checksum": LintRule("error", "A checksum is not that of its file.", fixes=True),
    "missing-checksum": LintRule("warning", "A source or patch has no checksum.", fixes=True),
    "misplaced-checksum": LintRule("error", "The checksums are not in the order of the files.", fixes=True),
    "excluded-test-suffix": LintRule("error", "An excluded test ends in .py, so it excludes nothing.", fixes=True),
    "excluded-test-duplicate": LintRule("warning", "A test is excluded twice.", fixes=True),
    "excluded-test-missing": LintRule("warning", "An excluded test is not in the sources. Only `check` can tell."),
}
