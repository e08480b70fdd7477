"""Say what a build will not find in its sources, and what to do about it."""

from ebmend.lint.finding import Problem, Subject
from ebmend.recipe.model import Part, Recipe
from ebmend.requirements.build_files import AUTOTOOLS_FILES, BuildFault

_EASYBLOCK_FOR = {
    "CMakeLists.txt": "the easyblock CMakeMake, with CMake as a build dependency",
    "meson.build": "the easyblock MesonNinja, with Meson and Ninja as build dependencies",
    "configure": "the easyblock ConfigureMake",
}


def problem_of(fault: BuildFault, part: Part, recipe: Recipe, *, is_stand_in: bool) -> Problem:
    """It is on the line of the parameter that asks for it, or else on that of the component.

    Sources that stand in for the recipe's may be a checkout, which lacks the `configure` that a release would have.
    """
    name, rule = part.name or recipe.name, "missing-build-file"
    lack = f"the sources of {name} have no {fault.name}"
    if fault.kind == "feature":
        rule = "unknown-configure-option"
        message = f"the configure script of {name} does not know {fault.name}, and eb stops on that"
        hint = f"did you mean {fault.instead}?" if fault.instead else "drop it, or see `./configure --help`"
    elif fault.kind == "start_dir":
        message, hint = f"eb cannot enter `start_dir`, as {lack}", "correct `start_dir`, or drop it"
    elif fault.kind == "sed" and fault.instead:
        message = f"the `sed` in `{fault.parameter}` of {name} runs in a new folder, which has no {fault.name}"
        hint = f"write {fault.instead}"
    elif fault.kind == "sed":
        message = f"the `sed` in `{fault.parameter}` fails, as {lack}"
        hint = "drop the `sed`, or give it the file that has the setting now"
    else:
        message = f"{'the configure step' if fault.kind == 'configure' else fault.kind} fails, as {lack}"
        hint = _hint_on_entry_point(fault)
    line = part.line if part.name else recipe.document.line_of_parameter(fault.parameter)
    problem = Problem(rule, line, message, hint, subject=Subject("parameter", fault.parameter))
    if is_stand_in and fault.kind == "configure" and fault.instead in AUTOTOOLS_FILES:
        return problem._replace(severity="warning", hint=f"a release may have it; if not, {hint}")
    return problem


def _hint_on_entry_point(fault: BuildFault) -> str:
    if not (found := fault.instead):
        return "see how this release is built, and whether the archive is the right one"
    if "/" in found:
        advice = f"point `{'srcdir' if fault.kind == 'cmake' else 'start_dir'}` to that folder"
    elif fault.name.endswith(f"/{found}"):
        advice = f"correct `{'srcdir' if fault.kind == 'cmake' else 'configure_cmd'}`"
    elif found in AUTOTOOLS_FILES:
        advice = "start `preconfigopts` with `autoreconf -fi && `, with Autotools as a build dependency"
        advice = advice if fault.kind == "configure" else f"take the easyblock ConfigureMake, and {advice}"
    elif found in _EASYBLOCK_FOR:
        advice = f"take {_EASYBLOCK_FOR[found]}" + ", and let its configure step run" * (fault.kind == "make")
    else:
        advice = "take the easyblock ConfigureMake, with `skipsteps = ['configure']`"
    return f"they have {found}: {advice}"
