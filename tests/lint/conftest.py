import pytest

from ebmend.lint.fix import Fixer
from ebmend.lint.run import Linter
from ebmend.lint.selection import RuleChoice, RuleSelection
from ebmend.lint.targets import find_targets


@pytest.fixture
def lint(eb_info, settings, tmp_path):
    """Lint the test's folder, or other paths, with every default rule or only some."""

    def run(*paths, only=(), fix=False):
        linter = Linter(eb_info, settings, RuleSelection(RuleChoice(select=only)), jobs=1)
        targets = find_targets([str(path) for path in paths or [tmp_path]], eb_info, settings)
        if fix:
            fixer = Fixer(linter)
            fixer.fix(linter.lint(targets))
            fixer.changes.commit()
        return linter.lint(targets)

    return run
