import json
from pathlib import Path

import pytest

from support.shared import public_input, shared


@pytest.mark.slow
def test_known_defects_of_the_public_collection_are_found(lint):
    root, known = public_input("recipes"), json.loads(shared("data/recipe-defects.json").read_text())
    findings = lint(*{(root / path).parent for paths in known.values() for path in paths})
    for rule, paths in known.items():
        assert {Path(f.path).name for f in findings if f.rule == rule} == {Path(path).name for path in paths}
    assert {finding.rule for finding in findings if finding.severity == "error"} <= known.keys()
