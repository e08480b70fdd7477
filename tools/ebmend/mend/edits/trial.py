"""Keep the edits that a rebuild bears out, and take the others back."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from ebmend.errors import EbmendError
from ebmend.mend.edits.model import NoEditError, RecipeEdit
from ebmend.mend.edits.propose import failures_in
from ebmend.progress import Progress
from ebmend.report.model import BuildRecord
from ebmend.series.changes import FileChange, PendingChanges
from ebmend.series.membership import EditSession

_STEPS = (
    *("fetch", "ready", "extract", "patch", "prepare", "configure", "build", "test", "install", "extensions"),
    *("postiter", "postproc", "sanitycheck", "cleanup", "module", "permissions", "package", "testcases"),
)


class JudgedEdit(NamedTuple):
    """An edit that a rebuild has tried."""

    recipe: str
    edit: RecipeEdit
    outcome: Literal["kept", "taken back"]
    why: str


def _rank(step: str | None) -> int:
    return _STEPS.index(step) if step in _STEPS else -1


class EditTrial:
    """The edits of one recipe, over all rounds.

    A parallel build shows its errors in any order. So an edit stays on trial until a build gets past its step.
    """

    def __init__(self, name: str, session: EditSession, progress: Progress) -> None:
        self._name, self._session, self._progress = name, session, progress
        self._open: list[RecipeEdit] = []
        self._newest: Sequence[RecipeEdit] = ()
        self._files: dict[Path, FileChange] = {}
        self._step: str | None = None
        self._judged: dict[str, JudgedEdit] = {}

    @property
    def judged(self) -> list[JudgedEdit]:
        return list(self._judged.values())

    def add(self, edits: Sequence[RecipeEdit], files: Mapping[Path, FileChange], step: str | None) -> None:
        """Record that these edits were written, for a build that failed in this step."""
        self._open += edits
        self._newest, self._step = edits, step
        for path, change in files.items():
            self._files[path] = FileChange(self._files.get(path, change).old, change.new)

    def judge(self, build: BuildRecord | None) -> bool:
        """Take back what has not helped. Say whether the rebuild got as far as the build before it."""
        has_failed = build is None or build.status not in ("success", "tests-ignored")
        rank = _rank(build.failed_step if build else None) if has_failed else len(_STEPS)
        symptoms = {one for failure in failures_in(build.causes) for one in failure.symptoms} if build else set()
        is_worse = rank < _rank(self._step) or build is None or not build.was_attempted
        for edit in self._open:
            if is_worse and edit in self._newest:
                self._note(edit, "taken back", "the rebuild did not get as far as before")
            elif has_failed and edit.symptoms & symptoms:
                self._note(edit, "taken back", "the rebuild failed in the same way")
            else:
                self._note(edit, "kept", "its error is gone" if has_failed else "the build passes")
        kept = [edit for edit in self._open if self._judged[edit.action].outcome == "kept"]
        if len(kept) < len(self._open):
            self._restore(kept)
        if rank > _rank(self._step):
            self._open, self._files = [], {}
        return not is_worse

    def _note(self, edit: RecipeEdit, outcome: Literal["kept", "taken back"], why: str) -> None:
        self._judged[edit.action] = JudgedEdit(self._name, edit, outcome, why)

    def _restore(self, kept: list[RecipeEdit]) -> None:
        """Go back to the files as they were, and make the other edits again."""
        session = self._session._replace(changes=PendingChanges())
        try:
            for path, change in self._files.items():
                if session.changes.read(path) != change.new:
                    raise NoEditError(f"{path.name} was changed during the build")
                session.changes.write(path, change.old)
            before = session.changes.fork()
            for edit in kept:
                edit.make(session._replace(changes=before))
            session.changes.take(before)
            session.changes.commit()
        except (NoEditError, EbmendError) as error:
            self._progress.warning(f"no edit of {self._name} is taken back: {error}")
            for edit in (edit for edit in self._open if edit not in kept):
                self._note(edit, "kept", "it did not help, but could not be taken back; undo it by hand")
            self._open, self._files = [], {}
            return
        self._open, self._files = kept, before.files
