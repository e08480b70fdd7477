"""`ebmend lint`"""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import click

from ebmend.cli import options, targets, terminal
from ebmend.cli.render import verdicts
from ebmend.cli.render.findings import PRINTERS
from ebmend.cli.terminal import say
from ebmend.config import Settings
from ebmend.eb.info import load_eb_info
from ebmend.lint.finding import Finding
from ebmend.lint.fix import Fixer
from ebmend.lint.registry import RULES
from ebmend.lint.run import Linter
from ebmend.lint.selection import RuleSelection
from ebmend.lint.targets import LintFiles, changed_since, find_targets
from ebmend.wording import counted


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
    eb_info = load_eb_info(settings)
    document: dict[str, Any] = {}
    if pulls := targets.staged(from_pr, repo, changed, settings):
        settings = pulls.settings
        chosen = pulls.targets(paths, eb_info)
        examined = {name: [str(path) for path in files] for name, files in chosen._asdict().items()}
        document = {**pulls.to_json(), "examined": examined}
        pulls.shorten_paths()
    elif changed:
        chosen = changed_since(changed, paths, eb_info, settings)
    else:
        chosen = find_targets(paths, eb_info, settings, to_edit=fix and not dry_run)
    fixed: list[Finding] = []
    with terminal.progress() as progress:
        linter = Linter(eb_info, settings, selection, jobs, progress)
        findings = linter.lint(chosen)
    if fix or dry_run:
        fixer = Fixer(linter)
        fixer.fix(findings)
        for refusal in fixer.refused:
            progress.warning(f"{refusal.message}; {refusal.hint}")
        fixed = fixer.fixed
        document |= {"fixed": [finding.to_json() for finding in fixed], "diff": fixer.changes.diff()}
        if fixed and not dry_run:
            fixer.changes.commit()
            findings = linter.lint(chosen)

    if output_format == "json":
        terminal.print_json({"findings": [finding.to_json() for finding in findings], **document})
    elif output_format in PRINTERS:
        PRINTERS[output_format](findings)
    else:
        verdicts.print_findings(findings)
        for finding in () if dry_run else fixed:
            say(f"{finding.path}:{finding.line}: ", ("fixed: ", "good"), finding.message, (f" [{finding.rule}]", "dim"))
        terminal.print_diff(document.get("diff", ""))
        say((_summary(chosen, findings, len(fixed), fixing=fix or dry_run, dry_run=dry_run), "bold"))
    return int(any(strict or finding.severity == "error" for finding in findings))


def _summary(chosen: LintFiles, findings: Sequence[Finding], fixed: int, *, fixing: bool, dry_run: bool) -> str:
    files = [counted(len(chosen.recipes), "recipe")] + [counted(len(chosen.patches), "patch", "patches")] * bool(
        chosen.patches
    )
    count = Counter(finding.severity for finding in findings)
    parts = [", ".join(counted(count[name], name) for name in sorted(count)) or "no findings"]
    if fixed:
        parts.append(f"{counted(fixed, 'fix', 'fixes')} {'would be made' if dry_run else 'made'}")
    elif not fixing and (fixable := sum(finding.fixable for finding in findings)):
        parts.append(f"--fix can mend {fixable:,}")
    return f"{' and '.join(files)}: {'; '.join(parts)}"


def _list_rules(output_format: str) -> int:
    if output_format == "json":
        terminal.print_json({"rules": [{"name": name, **rule._asdict()} for name, rule in RULES.items()]})
        return 0
    for name, rule in RULES.items():
        remarks = " Can be fixed." * rule.fixes + " Off by default." * (not rule.on_by_default)
        say((f"{name:<24}", "bold"), f" {rule.severity:<8} {rule.summary}", (remarks, "dim"))
    return 0
