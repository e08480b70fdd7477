import json
import sys
from types import SimpleNamespace

import pytest

from ebmend.cli import boundary
from support.series import Project


@pytest.fixture
def project(tmp_path, monkeypatch, capsys, eb_info):
    """Its commands run in this process, since each test has many."""
    monkeypatch.chdir(tmp_path)

    def run(*args):
        capsys.readouterr()
        monkeypatch.setattr(sys, "argv", ["ebmend", *map(str, args)])
        code = boundary.dispatch()
        out, err = capsys.readouterr()
        return SimpleNamespace(code=code, out=out, err=err, json=json.loads(out) if out.startswith("{") else None)

    return Project(tmp_path, run)
