"""What `ebmend mend` says after its last round."""

from pathlib import Path

import pytest

from ebmend.cli.render.mending import print_summary
from ebmend.report.files import SavedReport
from ebmend.series.changes import PendingChanges
from ebmend.workflows.mend import MendResult
from support.runs import sample_report, typed


@pytest.mark.parametrize(("status", "said"), [("failed", "still fails"), ("interrupted", "was interrupted")])
def test_rebuild_that_was_interrupted_is_not_said_to_fail(capsys, status, said):
    rebuild = SavedReport(typed(sample_report() | {"status": status}), Path("again"))
    print_summary(MendResult(folder=Path("report"), plans=[], changes=PendingChanges(), applied=True, rebuild=rebuild))
    assert f"after 1 round, the build {said}" in capsys.readouterr().out
