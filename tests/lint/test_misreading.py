"""Where ebmend says that eb cannot read a recipe, or reads it otherwise, EasyBuild's own parser agrees."""

import codecs
import json
import subprocess
import sys

import pytest

from ebmend.recipe.read import read_recipe
from support.recipes import HEAD, write, write_recipe

PLAIN = HEAD.format(name="demo", version="1.0", easyblock="Tarball") + "# Zoë\n"
END = "moduleclass = 'tools'\n"
FILES = {
    "utf-8": (PLAIN + END, None),
    "crlf": ((PLAIN + END).replace("\n", "\r\n"), None),
    "cr": ((PLAIN + END).replace("\n", "\r"), None),
    "other spellings of constants": (PLAIN + "source_urls = [GITHUB_URL]\nlocal_a = SOURCE_LOWER_TAR_GZ\n" + END, None),
    "bom": (codecs.BOM_UTF8 + (PLAIN + END).encode(), ("encoding", 1)),
    "utf-16": ((PLAIN + END).encode("utf-16"), ("encoding", 1)),
    "latin-1": ((PLAIN + END).encode("latin-1"), ("encoding", 7)),
    "declared latin-1": (("# coding: latin-1\n" + PLAIN + END).encode("latin-1"), ("encoding", 8)),
    "section in a text": (PLAIN + 'usage = """\n[build ext]\n"""\n' + END, ("misread-by-eb", 9)),
    "section that loses the rest": (PLAIN + "['a', 'b']  # why\n" + END, ("misread-by-eb", 8)),
    "section over lines": (PLAIN + "docurls = \\\n[\n  'a'\n]\n" + END, ("misread-by-eb", 9)),
    "indented list": (PLAIN + "docurls = \\\n  ['a']\n" + END, None),
    "no section": (PLAIN + "local_a = \\\n['a', 1]\n" + END, None),
    "block": (PLAIN + 'usage = """\n  [options]\n"""\n' + END, ("misread-by-eb", 9)),
    "magic name": (PLAIN + "local_shared_lib_ext = 'so'\n" + END, ("misread-by-eb", 8)),
    "magic name in the header": ("# shared_lib_ext\n" + PLAIN + END, None),
    "computed easyblock": (PLAIN.replace("'Tarball'", "'Tar' + 'ball'") + END, ("misread-by-eb", 1)),
    "second easyblock": (PLAIN + "if True:\n    easyblock = 'Binary'\n" + END, ("misread-by-eb", 1)),
}
WITH_EB = """
import json, sys
from easybuild.framework.easyconfig.format.one import retrieve_blocks_in_spec
from easybuild.framework.easyconfig.parser import EasyConfigParser, fetch_parameters_from_easyconfig
from easybuild.tools.options import set_up_configuration
set_up_configuration(args=[], silent=True)
for path in sys.argv[1:]:
    try:
        parser = EasyConfigParser(retrieve_blocks_in_spec(path, None, silent=True)[0])
        values = parser.get_config_dict()
        values["easyblock"] = fetch_parameters_from_easyconfig(parser.rawcontent, ["easyblock"])[0]
        print(json.dumps([values.get(name) for name in ("easyblock", "moduleclass", "source_urls", "usage")]))
    except Exception:
        print("null")
"""


@pytest.mark.slow
def test_a_finding_is_given_exactly_where_eb_reads_something_else(tmp_path, lint, eb_info, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    paths = [write(tmp_path / name / "demo-1.0.eb", content) for name, (content, _) in FILES.items()]
    answers = subprocess.check_output([sys.executable, "-P", "-c", WITH_EB, *paths], text=True).splitlines()
    for path, answer, (_, expected) in zip(paths, answers, FILES.values(), strict=True):
        findings = lint(path)
        assert [(finding.rule, finding.line) for finding in findings] == [expected] * bool(expected), path
        assert all(finding.severity == "error" for finding in findings)
        values = read_recipe(path, eb_info.vocabulary).document.parameters
        ours = [values.get(name) for name in ("easyblock", "moduleclass", "source_urls", "usage")]
        assert (json.loads(answer) != ours) == bool(expected), path
    assert "# Main block options" in answers[list(FILES).index("block")]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_marked_encoding_is_mended_and_line_endings_stay(tmp_path, lint, encoding):
    text = (PLAIN + "start_dir = 'src '\n").replace("\n", "\r\n")
    path = write(tmp_path / "demo-1.0.eb", text.encode(encoding))
    assert lint(fix=True) == []
    assert path.read_bytes() == text.replace("'src '", "'src'").encode()


def test_latin_1_is_a_guess_and_so_is_left_as_it_is(tmp_path, lint):
    path = write(tmp_path / "demo-1.0.eb", (PLAIN + "start_dir = 'src '\n").encode("latin-1"))
    assert [finding.rule for finding in lint(fix=True)] == ["encoding"]
    assert path.read_bytes() == (PLAIN + "start_dir = 'src'\n").encode("latin-1")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_checksums_json_that_eb_cannot_read_is_reported(tmp_path, lint, encoding):
    write_recipe(tmp_path, "sources = ['s.tar']")
    write(tmp_path / "checksums.json", json.dumps({"s.tar": "5" * 64}).encode(encoding))
    [finding] = lint()
    assert "checksums.json: it " in finding.message and "save it as UTF-8" in finding.hint
