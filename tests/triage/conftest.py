import textwrap

import pytest

from ebmend.triage.knowledge import Knowledge
from ebmend.triage.run import triage


@pytest.fixture(scope="session")
def knowledge():
    return Knowledge()


@pytest.fixture
def read(tmp_path, knowledge):
    """Triage one log, or a folder of files given by name."""

    def run(content):
        if not isinstance(content, dict):
            return triage([save("one.log", content)], knowledge)
        for name, text in content.items():
            save(f"run/{name}", text)
        return triage([tmp_path / "run"], knowledge)

    def save(name, text):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else textwrap.dedent(text).encode())
        return path

    return run
