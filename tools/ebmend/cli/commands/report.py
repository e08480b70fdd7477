"""`ebmend report`"""

import click

from ebmend.cli.groups import LazyGroup

_VERBS = {
    "collect": ("report_collect", "Gather the report of a build that was left to Slurm."),
    "show": ("report_show", "Triage a saved report again, and render it."),
    "upload": ("report_upload", "Put a saved report in a gist, and comment on its pull requests."),
}


@click.group("report", cls=LazyGroup, verbs=_VERBS)
def command() -> None:
    """Work with the reports of builds.

    \b
    Example:
      ebmend report show report
    """
