"""`ebmend pr`"""

import click

from ebmend.cli.groups import LazyGroup

_VERBS = {
    "new": ("pr_new", "Open a pull request with recipes and their patches."),
    "update": ("pr_update", "Add a commit to a pull request."),
    "status": ("pr_status", "Show the test reports on a pull request as a table of hosts."),
}


@click.group("pr", cls=LazyGroup, verbs=_VERBS)
def command() -> None:
    """Open and update pull requests, and read their test reports.

    \b
    Example:
      ebmend pr new easyconfigs/z/zlib/zlib-1.3.1.eb
    """
