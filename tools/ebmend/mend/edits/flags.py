"""Add a known flag where the build honours it, or have the build run fewer jobs at once."""

import functools
from collections.abc import Iterator
from pathlib import Path

from ebmend.mend.edits.model import Failure, NoEditError, RecipeEdit
from ebmend.recipe.editor import RecipeEditor, value_at
from ebmend.recipe.model import SYSTEM, Recipe
from ebmend.recipe.spans import ListItem
from ebmend.series.membership import EditSession
from ebmend.triage.diagnoses import CompilerFlag

_VARIABLES = {"c": ["CFLAGS"], "c++": ["CXXFLAGS"], "fortran": ["FFLAGS", "FCFLAGS"]}
_COMPILERS = {"c": ("CC", "gcc"), "c++": ("CXX", "g++"), "fortran": ("FC", "gfortran")}
_AFTER = ("dependencies", "builddependencies", "checksums", "sources")
_EB_MOST_JOBS = 16  # eb's default for --max-parallel


def flag_edits(recipe: Recipe, failure: Failure, flag: CompilerFlag) -> Iterator[RecipeEdit]:
    """One edit for each place where the flag may take effect, the likeliest first."""
    cause, path = failure.cause, recipe.path
    assert failure.diagnosis
    why = f"{flag.text}: {failure.diagnosis.name.replace('-', ' ')}"
    edit = functools.partial(
        RecipeEdit,
        "add-flag",
        reason=failure.diagnosis.remedy,
        causes=(cause,),
        symptoms=failure.symptoms,
        hides=failure.diagnosis.name if flag.hides_fault else None,
    )
    if cause.part and flag.hides_fault:
        raise NoEditError(f"{flag.text} would hide faults in every part of the recipe; give it to {cause.part} by hand")
    # Under the system toolchain, eb sets no variable for the compiler and so ignores these options.
    if recipe.toolchain != SYSTEM and flag.language in _VARIABLES:
        yield edit(f"add {flag.text} to toolchainopts", make=functools.partial(_add_toolchain_flag, path, flag, why))
    for parameter, text in _command_places(recipe, flag) if not cause.part else ():
        if text.split("=")[0].strip() + "=" not in str(value_at(recipe, (parameter,)) or ""):
            yield edit(f"add {flag.text} to {parameter}", make=functools.partial(_extend, path, parameter, text, why))
    raise NoEditError(f"ebmend knows no other way to give {flag.text} to this build")


def _command_places(recipe: Recipe, flag: CompilerFlag) -> Iterator[tuple[str, str]]:
    """The parameters of the easyblock's commands, each with the text to add."""
    classes = {recipe.main.easyblock.name, *recipe.main.easyblock.bases}
    if flag.language == "cmake":
        yield from [("configopts", f" {flag.text}")] if "CMakeMake" in classes else ()
        return
    # A configure script sets -O2 only if the variable is empty.
    variables = "".join(f'{name}="${{{name}:--O2}} {flag.text}" ' for name in _VARIABLES[flag.language])
    only_makes = recipe.main.easyblock.name == "MakeCp" or "configure" in recipe.main.listed("skipsteps")
    if recipe.toolchain == SYSTEM and "PythonPackage" in classes:
        yield "preinstallopts", variables
    elif recipe.toolchain == SYSTEM and not only_makes and classes & {"ConfigureMake", "MesonNinja"}:
        yield "preconfigopts", variables
    if "ConfigureMake" in classes and "CMakeMake" not in classes:
        # CFLAGS on make's command line would replace the makefile's own flags, so the flag goes with the compiler.
        name, default = _COMPILERS[flag.language]
        yield "buildopts", f' {name}="${{{name}:-{default}}} {flag.text}"'


def _extend(path: Path, parameter: str, text: str, comment: str, session: EditSession) -> None:
    recipe = session.read(path)
    session.save(recipe, RecipeEditor(recipe, session.eb_info.vocabulary).extend_text(parameter, text, comment, _AFTER))


def _add_toolchain_flag(path: Path, flag: CompilerFlag, comment: str, session: EditSession) -> None:
    for variable in _VARIABLES[flag.language]:
        recipe, option = session.read(path), f"extra_{variable.lower()}"
        editor, old = RecipeEditor(recipe, session.eb_info.vocabulary), value_at(recipe, ("toolchainopts", option))
        if isinstance(old, str):
            if flag.text in old.split():
                raise NoEditError(f"toolchainopts has {flag.text} already, and the build ignores it")
            text = editor.set_values({("toolchainopts", option): f"{old} {flag.text}".strip()})
            text = RecipeEditor(editor.reading(text), editor.vocabulary).comment_on("toolchainopts", comment)
        elif value_at(recipe, ("toolchainopts",)) is None:
            text = editor.set_parameter("toolchainopts", f"{{\n    {option!r}: {flag.text!r},  # {comment}\n}}")
        else:
            text = editor.insert(("toolchainopts",), ListItem([f"{option!r}: {flag.text!r}"], comment))
        session.save(recipe, text)


def parallelism_edits(recipe: Recipe, failure: Failure, cpus: int) -> Iterator[RecipeEdit]:
    """Half as many jobs as the build could run, then half of that. The number does not come from the log."""
    stated = value_at(recipe, ("maxparallel",))
    jobs = min(cpus, stated if isinstance(stated, int) else _EB_MOST_JOBS)
    reason = "the compiler ran out of memory with more jobs"
    while jobs := jobs // 2:
        make = functools.partial(_set_parallelism, recipe.path, jobs, reason)
        yield RecipeEdit(
            "lower-parallelism", f"set maxparallel to {jobs}", reason, (failure.cause,), failure.symptoms, make
        )
    raise NoEditError("it cannot run fewer jobs at once, so it needs more memory")


def _set_parallelism(path: Path, jobs: int, comment: str, session: EditSession) -> None:
    recipe = session.read(path)
    editor = RecipeEditor(recipe, session.eb_info.vocabulary)
    text = editor.set_parameter("maxparallel", str(jobs), _AFTER)
    session.save(recipe, RecipeEditor(editor.reading(text), editor.vocabulary).comment_on("maxparallel", comment))
