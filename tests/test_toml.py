"""Every file of TOML has the same bounds."""

import pytest

from support.recipes import write


@pytest.mark.parametrize(
    "command", [("bot", "status", "--config"), ("triage", "log", "--knowledge")], ids=["bot", "knowledge"]
)
@pytest.mark.parametrize(
    ("text", "words"),
    [("a." * 400_000 + "a = 1", "limit of 200 dots"), ("a = " + "[" * 100_000, "nested too deeply")],
    ids=["dots", "nesting"],
)
def test_what_would_cost_the_parser_much_is_refused(ebmend, tmp_path, command, text, words):
    write(tmp_path / "log", "error: no\n")
    run = ebmend(*command, write(tmp_path / "file.toml", text), capped=True)
    assert run.code == 2 and "file.toml" in run.err and words in run.err
