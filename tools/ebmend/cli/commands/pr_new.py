"""`ebmend pr new`"""

from collections.abc import Sequence
from typing import Any

import click

from ebmend.cli import options, proposals, targets
from ebmend.config import Settings
from ebmend.lint.selection import RuleSelection


@click.command("new")
@proposals.files
@options.repo
@proposals.title
@click.option("--description", metavar="TEXT", help="The text of the pull request.")
@proposals.message
@proposals.remove
@click.option("--base", metavar="BRANCH", help="The branch to merge into. [the repository's default]")
@click.option("--branch", metavar="NAME", help="The branch to make. [named after the first recipe]")
@options.fork
@click.option("--draft", is_flag=True, help="Open it as a draft.")
@proposals.dry_run
@targets.with_selection
@options.with_settings(without=("arch",))
@options.output_format()
def command(
    files: Sequence[str],
    repo: str,
    remove: Sequence[str],
    dry_run: bool,
    selection: RuleSelection,
    settings: Settings,
    output_format: str,
    **chosen: Any,
) -> int:
    """Open a pull request with recipes and the patches they use. Your own checkout is left alone.

    The files are put where the repository keeps such files, and linted there. An error stops it.

    \b
    Examples:
      ebmend pr new PyTorch-2.7.1-foss-2024a.eb --dry-run
      ebmend pr new zlib-1.3.1.eb --repo our-site/easyconfigs --title "fix zlib on ARM"
    """
    if not files and not remove:
        raise click.UsageError("name recipes, patches or folders")
    from ebmend.pulls.proposing import PullRequestOptions
    from ebmend.workflows.propose import ProposeRequest

    request = ProposeRequest(files, remove, repo, PullRequestOptions(**chosen), selection, dry_run=dry_run)
    return proposals.propose(request, settings, output_format)
