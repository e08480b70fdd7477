"""`ebmend pr update`"""

from collections.abc import Sequence

import click

from ebmend.cli import options, proposals, targets
from ebmend.config import Settings
from ebmend.lint.selection import RuleSelection


@click.command("update")
@click.argument("pull", metavar="N")
@proposals.files
@options.repo
@proposals.message
@proposals.remove
@proposals.title
@proposals.dry_run
@targets.with_selection
@options.with_settings(without=("arch",))
@options.output_format()
def command(
    pull: str,
    files: Sequence[str],
    repo: str,
    message: str | None,
    remove: Sequence[str],
    title: str | None,
    dry_run: bool,
    selection: RuleSelection,
    settings: Settings,
    output_format: str,
) -> int:
    """Add a commit with recipes and the patches they use to pull request N, a number or a URL.

    The files are placed and linted as by `pr new`. The push is never forced.

    \b
    Example:
      ebmend pr update 23923 PyTorch-2.7.1-foss-2024a.eb -m "skip a test that needs a GPU"
    """
    if not files and not remove and not title:
        raise click.UsageError("name recipes, patches or folders")
    from ebmend.pulls.proposing import PullRequestOptions
    from ebmend.workflows.propose import ProposeRequest

    request = ProposeRequest(files, remove, repo, PullRequestOptions(title, message), selection, pull, dry_run)
    return proposals.propose(request, settings, output_format)
