"""Rules about what would make eb fail while it unpacks or patches, though every patch fits."""

import re
from collections.abc import Iterator

from ebmend.lint.finding import Problem, Subject
from ebmend.lint.registry import rule
from ebmend.lint.scopes import RECIPE, SOURCES, LintedRecipe, RecipeWithSources

_SPECIAL_TO_A_SHELL = re.compile(r"""[\s()&'";<>|`]""")
_TEMPLATE = re.compile(r"%\(\w+\)s")
_ARCHIVE = re.compile(r".*\.(tar|tgz|tbz2?|tb2|txz|gtgz|gz|bz2|xz|zip|z)", re.I)


@rule("unquoted-name", scope=RECIPE, error="A file's name would break the shell command that eb puts it into.")
def unquoted_names(linted: LintedRecipe) -> Iterator[Problem]:
    for part in linted.recipe.parts:
        is_unpacked = part.kind != "extension" and not part.easyblock.extract_step
        if not (is_unpacked or part.patches):
            continue
        sources = [s for s in part.sources if is_unpacked and not s.extract_cmd and _ARCHIVE.fullmatch(s.filename)]
        patches = [entry for entry in part.patches if entry.copy is None]
        for entry in (*sources, *patches):
            # Whitespace around a name has a rule of its own, and the easyblock fills in a template that is left.
            if found := _SPECIAL_TO_A_SHELL.search(_TEMPLATE.sub("", entry.filename.strip())):
                is_patch = entry in patches
                message = f"{entry.filename} has {found[0]!r} in its name, and eb gives that to a shell without quotes"
                hint = "rename it" if is_patch else "give it a plain `filename`, and this one as `download_filename`"
                subject = Subject("patch" if is_patch else "source", entry.name)
                yield Problem("unquoted-name", entry.line, message, hint, subject=subject)


@rule("patches-without-step", scope=RECIPE, warning="A recipe has patches, and skips a step that they need.")
def skipped_steps(linted: LintedRecipe) -> Iterator[Problem]:
    skipped, main = linted.recipe.main.options.get("skipsteps"), linted.recipe.main
    if not isinstance(skipped, list | tuple) or all(entry.is_post_install for entry in main.patches):
        return
    effects = {"patch": "its patches are never applied", "extract": "its patches find no sources"}
    if step := next((step for step in effects if step in skipped), None):
        message, line = f"it skips the {step} step, so {effects[step]}", linted.document.line_of_parameter("skipsteps")
        yield Problem("patches-without-step", line, message, "take the step out of skipsteps, or drop the patches")


@rule("faulty-archive", scope=SOURCES, error="tar or unzip would end with an error on a source.")
def faulty_archives(checked: RecipeWithSources) -> Iterator[Problem]:
    sources = [source for part in checked.recipe.parts for source in part.sources]
    for name, fault in checked.series.archive_faults:
        source = next((source for source in sources if source.filename == name), sources[0])
        if not source.extract_cmd:
            hint = "give it an `extract_cmd` that excludes that member"
            message = f"eb cannot unpack {name}: {fault}"
            yield Problem("faulty-archive", source.line, message, hint, subject=Subject("source", source.name))
