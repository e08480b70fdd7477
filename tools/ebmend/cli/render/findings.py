"""Findings for other programs: GitHub's workflow commands, and SARIF."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ebmend import __version__
from ebmend.cli import terminal
from ebmend.lint.finding import Finding
from ebmend.lint.registry import all_rules


def _in_repository(path: str) -> str:
    """GitHub and SARIF readers want paths from the top of the repository."""
    full = Path(os.path.abspath(path))
    top = next((folder for folder in full.parents if (folder / ".git").exists()), Path.cwd())
    return str(full.relative_to(top) if full.is_relative_to(top) else full)


def _text(finding: Finding) -> str:
    return finding.message + (f"\nhint: {finding.hint}" if finding.hint else "")


def print_annotations(findings: Sequence[Finding]) -> None:
    """Print findings as the annotations of GitHub Actions."""

    def escaped(text: str, special: str = "") -> str:
        return "".join(f"%{ord(letter):02X}" if letter in "%\r\n" + special else letter for letter in text)

    for finding in findings:
        place = f"file={escaped(_in_repository(finding.path), ':,')},line={finding.line},title={finding.rule}"
        # The log shows only the message, and past the tenth annotation there is nothing but the log.
        text = f"{_in_repository(finding.path)}:{finding.line}: {_text(finding)}"
        terminal.say(f"::{finding.severity} {place}::{escaped(text)}")


def print_sarif(findings: Sequence[Finding]) -> None:
    """Print findings as one SARIF 2.1.0 document."""
    from urllib.parse import quote

    def result(finding: Finding) -> dict[str, Any]:
        path = _in_repository(finding.path)
        uri = Path(path).as_uri() if os.path.isabs(path) else quote(os.fsencode(path))
        location = {"artifactLocation": {"uri": uri}, "region": {"startLine": finding.line}}
        return {
            "ruleId": finding.rule,
            "level": finding.severity,
            "message": {"text": _text(finding)},
            "locations": [{"physicalLocation": location}],
        }

    rules = [
        {
            "id": name,
            "shortDescription": {"text": rule.summary},
            "fullDescription": {"text": rule.summary},
            "help": {"text": f"{rule.summary} `# ebmend: ignore[{name}]` turns the rule off for one line."},
            "defaultConfiguration": {"level": rule.severity},
        }
        for name, rule in all_rules().items()
    ]
    run = {
        "tool": {"driver": {"name": "ebmend", "version": __version__, "rules": rules}},
        "results": [*map(result, findings)],
    }
    terminal.print_json({"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]})


PRINTERS = {"github": print_annotations, "sarif": print_sarif}
