"""What a recipe is called against what it is."""

import re
from collections.abc import Iterator

from ebmend.lint.finding import Problem
from ebmend.lint.registry import rule
from ebmend.lint.scopes import RECIPE, LintedRecipe

_CUDA_SUFFIX = re.compile(r"-CUDA-(\d+(?:\.\d+)*)")


@rule(
    "file-name",
    scope=RECIPE,
    warning="The file name disagrees with the name, version, toolchain and suffix.",
    upstream=True,
)
def file_name(linted: LintedRecipe) -> Iterator[Problem]:
    recipe = linted.recipe
    expected = f"{recipe.name}-{recipe.full_version}.eb"
    if recipe.path.name != expected and "%(" not in expected and expected == "".join(expected.split()):
        line = recipe.document.line_of_parameter("name")
        message = f"by its name, version, toolchain and suffix the file should be called {expected}"
        yield Problem("file-name", line, message, "eb finds a dependency only under that name")


@rule("cuda-mismatch", scope=RECIPE, error="The CUDA version in the suffix is not that of the dependency.")
def cuda(linted: LintedRecipe) -> Iterator[Problem]:
    recipe = linted.recipe
    line = recipe.document.line_of_parameter("versionsuffix")
    if (found := _CUDA_SUFFIX.search(recipe.version_suffix)) and recipe.cuda:
        stated, real = found[1].split("."), recipe.cuda.split(".")
        if stated[: len(real)] != real[: len(stated)]:
            message = f"the suffix says CUDA {found[1]}, and the dependency is CUDA {recipe.cuda}"
            yield Problem("cuda-mismatch", line, message, "write versionsuffix = '-CUDA-%(cudaver)s'")
    elif re.search(r"%\(cuda\w*ver\)s", recipe.version_suffix) and "nv" not in recipe.toolchain.name.lower():
        yield Problem("cuda-mismatch", line, "the suffix takes CUDA's version, and CUDA is not a dependency")
