"""`ebmend kept`"""

import click

from ebmend.cli.groups import LazyGroup

_VERBS = {
    "list": ("kept_list", "List the kept builds, with their sizes."),
    "remove": ("kept_remove", "Delete kept builds."),
}


@click.group("kept", cls=LazyGroup, verbs=_VERBS)
def command() -> None:
    """Work with the builds that are kept for `retest` and `build --resume`.

    \b
    Example:
      ebmend kept list
    """
