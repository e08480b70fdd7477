"""`ebmend check --from-pr N --comment`"""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ebmend.cli.pulls import Pulls
from ebmend.cli.terminal import say
from ebmend.github.comments import marker, put_comment
from ebmend.lint.check import CheckResult
from ebmend.pulls.verdicts import comment_on


def post_verdicts(
    pulls: Pulls, results: Sequence[CheckResult], exit_code: int, source: Path | None, *, dry_run: bool
) -> list[dict[str, Any]]:
    """One comment on each pull request."""
    text = comment_on(pulls, results, exit_code, source)
    if dry_run:
        say(f"the comment that would be sent:\n\n{text}\n", error=True)
        return [{"body": text}]
    comments = []
    for item in pulls.of_recipes:
        posted = put_comment(pulls.github, item.pull.ref, marker("check"), text)
        say(f"comment {posted.action}: {posted.url}", error=True)
        comments.append(asdict(posted))
    return comments
