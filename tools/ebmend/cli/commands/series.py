"""`ebmend series`"""

import click

from ebmend.cli.groups import LazyGroup

_VERBS = {
    "checkout": ("series_checkout", "Make a git repository of the sources, with one commit for each patch."),
    "continue": ("series_continue", "Go on with a checkout once its conflict is resolved."),
    "skip": ("series_skip", "Go on with a checkout without the patch that is in conflict."),
    "export": ("series_export", "Write a checkout's commits back to the patches and the recipe."),
}


@click.group("series", cls=LazyGroup, verbs=_VERBS)
def command() -> None:
    """Edit a recipe's patches as git commits.

    \b
    Example:
      ebmend series checkout PyTorch-2.6.0-foss-2024a.eb work
    """
