"""One thing that is wrong in a file."""

from dataclasses import asdict, dataclass
from typing import Any, Literal

Severity = Literal["error", "warning"]


@dataclass(frozen=True, slots=True, order=True)
class Finding:
    path: str
    line: int
    rule: str
    severity: Severity
    message: str
    hint: str | None = None

    def to_json(self) -> dict[str, Any]:
        return asdict(self)
