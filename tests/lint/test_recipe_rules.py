"""Rules about one recipe's text. A body starts at line 7."""

import re

import pytest

from ebmend.lint.registry import all_rules
from support.recipes import write_recipe
from support.shared import ROOT

# Rule, body, line, part of the message, and the body after --fix (None where nothing may be changed).
FAULTS = [
    (
        "missing-comma",
        "postinstallcmds = [\n  'run a'\n  'run b',\n]",
        8,
        "run together",
        "postinstallcmds = [\n  'run a',\n  'run b',\n]",
    ),
    ("missing-comma", "local_o = ['--with-a' '--with-b']", 7, "'--with-a' and", "local_o = ['--with-a', '--with-b']"),
    ("missing-comma", "local_o = [f'{name}.x' 'b' 'c']", 7, "run together", "local_o = [f'{name}.x', 'b', 'c']"),
    ("missing-comma", "local_o = ['a %s x' 'b' % name]", 7, "run together", None),
    ("missing-comma", "dependencies = [\n  ('a', '1')\n  ('b', '2'),\n]", 8, "comma is missing", None),
    (
        "stray-whitespace",
        'source_urls = [" https://example.org"]',
        7,
        "starts with",
        'source_urls = ["https://example.org"]',
    ),
    ("stray-whitespace", "dependencies = [\n  ('a', '1 '),\n]", 8, "ends with", "dependencies = [\n  ('a', '1'),\n]"),
    (
        "stray-whitespace",
        "exts_list = [('a ', '1', {'nosource': True})]",
        7,
        "'a '",
        "exts_list = [('a', '1', {'nosource': True})]",
    ),
    ("stray-whitespace", "local_d = 'src '\nstart_dir = local_d\nbuildopts = local_d + 'x'", 7, "`start_dir`", None),
    ("duplicate-key", "modextravars = {\n  'A': '1',\n  'A': '2',\n}", 9, "line 8 is lost", None),
    ("duplicate-key", "buildopts = 'a'\nbuildopts = 'b'", 8, "`buildopts` is set again", None),
    (
        "duplicate-dependency",
        "dependencies = [\n  ('a', '1'),\n  ('a', '1'),  # again\n]",
        9,
        "line 8",
        "dependencies = [\n  ('a', '1'),\n]",
    ),
    ("duplicate-dependency", "dependencies = [('a', '1'), ('a', '2')]", 7, "as 1 and not 2", None),
    ("unordered-dependencies", "build_deps = {\n  ('a', '1'),\n}", 7, "a set", "build_deps = [\n  ('a', '1'),\n]"),
    ("schema", "dependencies = [\n  ('a', '1'),\n  ('b', 2.1),\n]", 9, "has 2.1; expected a version in quotes", None),
    ("schema", "dependencies = [('a' '1')]", 7, "expected (name, version)", None),
    ("schema", "dependencies = [('a', '1', SYSTEM)]", 7, "expected a version suffix", None),
    ("schema", "sanity_check_paths = {\n  'file': [],\n}", 8, "unknown key 'file'", None),
    ("schema", "patches = 'a.patch'", 7, "expected a list of patches", None),
    ("schema", "patches = [{'level': 1}]", 7, "without 'name'", None),
    (
        "schema",
        "exts_list = [\n  ('a', '1', {\n    'source_urls': 'u',\n  }),\n]",
        9,
        "'source_urls' in `exts_list`",
        None,
    ),
    ("schema", "del homepage", 1, "`homepage` is not set", None),
    ("unknown-parameter", "dependancies = []", 7, "did you mean `dependencies`?", None),
    ("unknown-parameter", "makeopts = ''", 7, "did you mean `buildopts`?", None),
    ("unknown-parameter", "my_flags = ''", 7, "no effect", None),
    ("unknown-parameter", "exts_list = [('a', '1', {'source_templ': 'x'})]", 7, "did you mean 'source_tmpl'?", None),
    ("file-name", "versionsuffix = '-x'", 2, "demo-1.0-x.eb", None),
    (
        "cuda-mismatch",
        "versionsuffix = '-CUDA-12.1.1'\ndependencies = [('CUDA', '12.6.0', '', SYSTEM)]",
        7,
        "12.6.0",
        None,
    ),
    ("cuda-mismatch", "versionsuffix = '-CUDA-%(cudaver)s'", 7, "not a dependency", None),
    (
        "excluded-test-suffix",
        "excluded_tests = {'': ['dir/test_x.py']}",
        7,
        "excludes nothing",
        "excluded_tests = {'': ['dir/test_x']}",
    ),
    (
        "excluded-test-duplicate",
        "excluded_tests = {'POWER': ['a', 'b'],\n  '': ['a']}",
        7,
        "line 8",
        "excluded_tests = {'POWER': ['b'],\n  '': ['a']}",
    ),
    ("unreadable", "import os", 7, "`import`", None),
    ("unreadable", "patches = [", 7, "not valid Python", None),
]


@pytest.mark.parametrize(("rule", "body", "line", "message", "fixed"), FAULTS)
def test_a_fault_is_found_on_its_line_and_fixed_only_where_that_is_safe(
    tmp_path, lint, rule, body, line, message, fixed
):
    path = write_recipe(tmp_path, body)
    finding = lint(only=(rule,))[0]
    assert (finding.line, finding.fixable) == (line, fixed is not None)
    assert message in finding.message
    left = lint(only=(rule,), fix=True)
    assert path.read_bytes() == write_recipe(tmp_path / ".expected", fixed or body).read_bytes()
    assert bool(left) == (fixed is None)


@pytest.mark.parametrize(
    "body",
    [
        "postinstallcmds = ['cd x && '\n  'make', 'a'\n  ' b', 'dir/'\n  'file', 'A='\n  'b', ('one' 'word')]",
        "postinstallcmds = [\"set -r '$ORIGIN'\"\n  '\"$LIB\" file']",
        "source_urls = ['https://example.org/a-very-long'\n  'name', 'https://example.org'\n  '/path']",
        "preconfigopts = ' export A=1 && '\nconfigopts = '--a '\nconfigopts = configopts + '--b'",
        "dependencies = [('a', '1')]\nbuilddependencies = [('a', '2')]",
        "builddependencies = [[('a', '1')], [('a', '2')]]",
        "dependencies = [('a/1', EXTERNAL_MODULE), ('b', {'arch=x86_64': '1', 'arch=*': False})]",
        "buildopts = 'a'\nif ARCH != 'none':\n  buildopts = 'b'",
        "local_x = 1\n_y = 2\nfor i in 'ab':\n  pass\ninstall_type = 'merge'",
    ],
)
def test_what_is_meant_raises_no_alarm(tmp_path, lint, body):
    write_recipe(tmp_path, body)
    assert lint() == []


def test_an_easyblock_has_its_own_parameters_and_an_unknown_one_may_have_any(tmp_path, lint):
    write_recipe(tmp_path, "max_failed_tests = 2", name="a", easyblock="EB_PyTorch")
    write_recipe(tmp_path, "max_failed_tests = 2", name="b")
    write_recipe(tmp_path, "site_flag = 2", name="c", easyblock="SiteOwn")
    found = [(finding.path, finding.rule) for finding in lint()]
    assert found == [
        (str(tmp_path / "b-1.0.eb"), "unknown-parameter"),
        (str(tmp_path / "c-1.0.eb"), "unknown-easyblock"),
    ]


def test_missing_dependencies_are_sought_only_when_asked_and_through_subtoolchains(tmp_path, lint):
    def recipe(name, version, toolchain, body=""):
        path = write_recipe(tmp_path, body, name=name, version=version)
        text = path.read_text().replace("SYSTEM\n", "{'name': '%s', 'version': '%s'}\n" % toolchain, 1)  # noqa: UP031
        path.unlink()
        path.with_name(f"{name}-{version}-{'-'.join(toolchain)}.eb").write_text(text)

    write_recipe(tmp_path, name="GCCcore", version="13")
    write_recipe(tmp_path, "dependencies = [('GCCcore', '13')]", name="GCC", version="13")
    recipe("zlib", "1.3", ("GCCcore", "13"))
    recipe("app", "1", ("GCC", "13"), "dependencies = [\n  ('zlib', '1.3'),\n]\nbuilddependencies = [('zlib', '1.2')]")
    assert lint() == []
    [finding] = lint(only=("missing-dependency",))
    assert (finding.line, finding.hint) == (10, "did you mean zlib-1.3-GCCcore-13.eb?")


def test_the_manual_has_an_entry_with_an_example_for_every_rule():
    entries = dict(
        re.findall(
            r"^### `([\w-]+)`\n(.*?)(?=^##|\Z)", (ROOT / "docs/reference/lint-rules.md").read_text(), re.M | re.S
        )
    )
    assert sorted(entries) == list(all_rules())
    assert [
        name for name, text in entries.items() if "```" not in text or all_rules()[name].severity not in text.lower()
    ] == []
