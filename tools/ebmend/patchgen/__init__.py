"""Write test patches by rule.

    with open_recipe(Finder(recipe, facts.site, settings), settings, stand_in, progress) as sources:
        metadata = Metadata(reason="Fails under a long path", author=git_author(recipe.path.parent))
        first = generate("highlight-to-regex", {"test": ["TestBuiltins.test_del"], "log": text}, sources, metadata)
        second = generate("skip-test", {"test": [test_id]}, first.sources, metadata)  # on top of the first
    membership.add(recipe.path, first.name, first.data, Placing(level=first.level))

`open_recipe` gives a recipe's sources with its series applied, and `open_source` a bare archive or folder. An archive
is read once. `generate` writes nothing. It raises `NoMatch` if the rule finds nothing to change, and another
`EbmendError` for bad options. Options are named as the rule's flags are, with underscores:

    highlight-to-regex  test=[id], file=[path or glob], log=text; all optional
    skip-test           test=[id], on_platform=[name], on_arch=[name], without_gpu=bool, when=expression,
                        imports=[statement], all_variants=bool; it needs `Metadata.reason`
    tolerance           log=text, test=[id], atol=, rtol=, cap=, line="FILE:N", all_variants=bool,
                        whole_test=bool (worth a try where the traceback shows no assertion that can be changed)
    unmark-xfail        test=[id], all_variants=bool

An id may have any form that `test_ids.parse_id` reads. `log` is the text of a whole log or of one test's traceback. Its
line numbers are those of the sources as they were opened, also under stacked patches. In place of `test` and `log`,
`generate(rule, {}, sources, failures=[FailedTest(id, traceback)])` takes the failures of a run.

`read_header(data)` gives the rule, options and tests of a generated patch, or None, and `again(data, sources)` makes
that patch for other sources. `effects(data)` lists the tests that any patch skips or loosens. Tests are given as
`path::Class::test`, with the path of the file that defines the class.
"""

from ebmend.patchgen.effects import effects
from ebmend.patchgen.engine import GeneratedPatch, again, generate, git_author, require_match
from ebmend.patchgen.header import PatchHeader, PatchMetadata, read_header
from ebmend.patchgen.logs import FailedTest
from ebmend.patchgen.rule import NoMatchError
from ebmend.series.source_tree import SourceTree, open_recipe, open_source

__all__ = [
    "FailedTest",
    "GeneratedPatch",
    "NoMatchError",
    "PatchHeader",
    "PatchMetadata",
    "SourceTree",
    "again",
    "effects",
    "generate",
    "git_author",
    "open_recipe",
    "open_source",
    "read_header",
    "require_match",
]
