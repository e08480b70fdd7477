"""`ebmend lint`"""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from ebmend.cli import options, targets, terminal
from ebmend.cli.next_command import suggest, suggest_again, typed_flags
from ebmend.cli.render import verdicts
from ebmend.cli.render.findings import PRINTERS
from ebmend.cli.terminal import say
from ebmend.config import Settings
from ebmend.lint.registry import all_rules
from ebmend.lint.selection import RuleSelection
from ebmend.wording import counted
from ebmend.workflows import lint


@click.command("lint")
@click.argument("paths", nargs=-1, metavar="PATH...", type=click.Path())
@click.option("--fix", is_flag=True, help="Mend what is safe to mend.")
@options.dry_run
@click.option("--strict", is_flag=True, help="Fail on warnings too.")
@targets.changed
@options.from_pr
@options.repo
@targets.with_selection
@click.option("--list-rules", is_flag=True, help="Print the rules, and do nothing else.")
@options.jobs
@options.with_settings()
@options.output_format(*PRINTERS)
def command(
    paths: Sequence[str],
    fix: bool,
    dry_run: bool,
    strict: bool,
    changed: str | None,
    from_pr: Sequence[str],
    repo: str,
    selection: RuleSelection,
    list_rules: bool,
    jobs: int,
    settings: Settings,
    output_format: str,
) -> int:
    """Find faults in recipes and patches. It needs no sources, and runs none of their code.

    \b
    Examples:
      ebmend lint easyconfigs patches
      ebmend lint --changed origin/develop --fix
      ebmend lint --from-pr 15073
    """
    if list_rules:
        return _list_rules(output_format)
    if not paths and not changed and not from_pr:
        raise click.UsageError("name recipes, patches or folders, or use --changed or --from-pr")
    if from_pr and fix and not dry_run:
        raise click.UsageError("--fix cannot change a pull request; --dry-run prints the fixes as a diff")
    pulls = targets.staged(from_pr, repo, changed, settings)
    request = lint.LintRequest(paths, changed, pulls, selection, fix, dry_run, strict, jobs)
    with terminal.progress() as progress:
        result = lint.run(request, settings, progress)
    if output_format == "json":
        document: dict[str, Any] = {"findings": [finding.to_json() for finding in result.findings]}
        if pulls:
            examined = {name: [str(path) for path in files] for name, files in result.files._asdict().items()}
            document |= {**pulls.to_json(), "examined": examined}
        if result.diff is not None:
            document |= {"fixed": [finding.to_json() for finding in result.fixed], "diff": result.diff}
        terminal.print_json(document)
    elif output_format in PRINTERS:
        PRINTERS[output_format](result.findings)
    else:
        verdicts.print_findings(result.findings)
        for finding in () if dry_run else result.fixed:
            say(f"{finding.path}:{finding.line}: ", ("fixed: ", "good"), finding.message, (f" [{finding.rule}]", "dim"))
        terminal.print_diff(result.diff or "")
        say((_summary(result, dry_run=dry_run), "bold"))
        _suggest_next(request, result)
    return int(not result.passed)


def _suggest_next(request: lint.LintRequest, result: lint.LintResult) -> None:
    """Make the fixes first. Recipes that pass are ready for a check against their sources."""
    has_fixes = bool(result.fixed) if request.dry_run and request.fix else any(one.fixable for one in result.findings)
    if has_fixes and not request.pulls and (request.dry_run or not request.fix):
        suggest_again(*([] if request.fix else ["--fix"]))
    elif result.passed and result.files.recipes:
        paths = [path for path in map(Path, request.paths) if _names_recipes(path)]
        if chosen := [*paths, *typed_flags(["--changed", "--from-pr"])]:
            suggest("check", *chosen)


def _names_recipes(path: Path) -> bool:
    return any(path.rglob("*.eb")) if path.is_dir() else path.suffix in (".eb", ".yaml", ".yml") or not path.exists()


def _summary(result: lint.LintResult, *, dry_run: bool) -> str:
    files = counted(len(result.files.recipes), "recipe")
    if result.files.patches:
        files += f" and {counted(len(result.files.patches), 'patch', 'patches')}"
    count = Counter(finding.severity for finding in result.findings)
    parts = [", ".join(counted(count[name], name) for name in sorted(count)) or "no findings"]
    if result.fixed:
        parts.append(f"{counted(len(result.fixed), 'fix', 'fixes')} {'would be made' if dry_run else 'made'}")
    elif result.diff is None and (fixable := sum(finding.fixable for finding in result.findings)):
        parts.append(f"--fix can mend {fixable:,}")
    return f"{files}: {'; '.join(parts)}"


def _list_rules(output_format: str) -> int:
    if output_format == "json":
        terminal.print_json({"rules": [{"name": name, **rule._asdict()} for name, rule in all_rules().items()]})
        return 0
    for name, rule in all_rules().items():
        remarks = " Can be fixed." * rule.fixes + " Off by default." * (not rule.on_by_default)
        remarks += " An error with --profile upstream." * (
            rule.upstream and not (rule.on_by_default and rule.severity == "error")
        )
        say((f"{name:<24}", "bold"), f" {rule.severity:<8} {rule.summary}", (remarks, "dim"))
    return 0
