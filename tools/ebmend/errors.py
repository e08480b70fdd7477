"""The errors that a user is meant to read."""

from pathlib import Path


class EbmendError(Exception):
    """The job cannot be done. The message names the cause, and the hint the remedy."""

    exit_code = 2

    def __init__(self, message: str, hint: str | None = None) -> None:
        super().__init__(message, hint)
        self.message = message
        self.hint = hint

    def __str__(self) -> str:
        return self.message


class RecipeError(EbmendError):
    """A recipe that cannot be read, with the line that is in the way."""

    def __init__(self, path: Path, line: int, reason: str, hint: str | None = None) -> None:
        super().__init__(f"{path}:{line}: {reason}", hint)
        self.args = (path, line, reason, hint)  # lets it cross between processes
        self.path = path
        self.line = line
        self.reason = reason


def require_known_format(path: Path, version: int, known: int, hint: str = "upgrade ebmend") -> None:
    """Refuse a stored file that a later release of ebmend wrote."""
    if version > known:
        raise EbmendError(f"{path} has format {version}, and this ebmend knows only format {known}", hint)


def describe(error: OSError) -> str:
    """An operating system error as `file: cause`, without the errno."""
    cause = error.strerror or str(error)
    return f"{error.filename}: {cause}" if error.filename else cause


def reason_for(error: Exception) -> str:
    """Any error as one line, with its hint if it has one."""
    if isinstance(error, EbmendError):
        return "; ".join(filter(None, (error.message, error.hint)))
    return describe(error) if isinstance(error, OSError) else f"{type(error).__name__}: {error}"
