"""`ebmend check --from-pr N --comment`"""

import os
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ebmend.cli.pulls import Pulls
from ebmend.cli.terminal import say
from ebmend.github.comments import marker, put_comment
from ebmend.lint.check import Checked
from ebmend.pulls.verdicts import verdicts_comment
from ebmend.report.upload import redactor_for
from ebmend.report.words import pull_request


def post_verdicts(
    pulls: Pulls, results: Sequence[Checked], exit_code: int, source: Path | None, *, dry_run: bool
) -> list[dict[str, Any]]:
    """One comment on each pull request."""
    redactor, home = redactor_for(pulls.github), os.path.expanduser("~").rstrip("/")

    def mask(text: str) -> str:
        for item in pulls.staged:
            text = text.replace(f"{item.folder}/", "")
        return redactor.text(text.replace(f"{home}/", "~/") if home else text)

    about = [pull_request(item.to_json()) for item in pulls.staged]
    about += [f"{item.pull.ref}: {warning}" for item in pulls.staged for warning in item.warnings]
    about += [f"{source.absolute().name} stands in for the first source"] if source else []
    text = verdicts_comment(results, exit_code, about, mask)
    if dry_run:
        say(f"the comment that would be sent:\n\n{text}\n", error=True)
        return [{"body": text}]
    comments = []
    for item in pulls.of_recipes:
        posted = put_comment(pulls.github, item.pull.ref, marker("check"), text)
        say(f"comment {posted.action}: {posted.url}", error=True)
        comments.append(asdict(posted))
    return comments
