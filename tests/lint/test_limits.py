"""Recipes that are made to cost much. Each is linted or refused, under a cap on memory and time."""

import pytest

from support.recipes import write, write_recipe


def many(text, count):
    return "".join(text.replace("@", str(number)) for number in range(count))


REFUSED = {
    "bytes": ("#" * (2 << 20), "larger than 2 MiB"),
    "tokens": ("1\n" * 200_001, "limit of 400,000 names"),
    "f-string": ("a = f'" + "{a}" * 40_000 + "'", "limit of 100,000 characters"),
    "long f-string": ("b = 'b' * 90_000\na = f'{b}{b}'", "limit of 100,000 characters"),
    "entries": ("exts_list = [('a', '1')] * 30_001", "limit of 30,000 files"),
    "findings": ("excluded_tests = {'': ['t'] * 99_999}", "limit of 1,000 findings"),
    "colliding keys": ("a = set(range(0, (2**61 - 1) * 99_999, 2**61 - 1))", "limit of 32,000,000"),
    "urls times sources": ("source_urls = ['u' * 999] * 999\nsources = ['s'] * 9999", "limit of 32,000,000"),
    "options times extensions": (
        "exts_default_options = {'checksums': ['c' * 999] * 999}\nexts_list = [('a', '1')] * 9999",
        "limit of 32,000,000",
    ),
    "templates that come to nothing": (
        "versionsuffix = '%(sysroot)s' * 999\nversionprefix = '%(versionsuffix)s' * 999\n"
        "github_account = '%(versionprefix)s' * 999",
        "templates expand past the limit",
    ),
    "nesting": ("checksums = " + "[" * 190 + "]" * 190, "nested too deeply"),
    "percent keys": ("a = '%(' * 500_000 % ()", "parentheses in a key"),
}
LINTED = {
    "percent signs": ("sources = ['%' * 999_999 + 'x%(', 'x ']", "stray-whitespace"),
    "unclosed comments": ("dependencies = {('a', '1')}  # " + "ebmend:ignore[" * 99_999, "unordered-dependencies"),
    "deep fault": ("checksums = " + "[" * 30 + "1.5" + "]" * 30, "schema"),
    "fault among many": ("builddependencies = [1] * 25_000", "schema"),
    "joined strings": ("docurls = [" + "'a ' 'b',\n" * 20_000 + "'a' 'b']", "missing-comma"),
    "set again": ("docurls = []\n" + "docurls = docurls\n" * 10_000 + "docurls = []", "duplicate-key"),
}


@pytest.mark.slow
def test_each_costly_recipe_is_refused_or_linted(tmp_path, ebmend):
    for name, (body, _) in (REFUSED | LINTED).items():
        write_recipe(tmp_path / name, body)
    findings = ebmend("lint", ".", "--format", "json", "--jobs", "1", capped=True).json["findings"]
    for name, (_, said) in REFUSED.items():
        [refusal] = [f for f in findings if f["path"].startswith(name + "/") and f["rule"] == "unreadable"]
        assert said in refusal["message"], name
    for name, (_, rule) in LINTED.items():
        assert [f["rule"] for f in findings if f["path"].startswith(name + "/")] == [rule], name


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        ("checksums.json", " " * (8 << 20) + "{}", "larger than 8 MiB"),
        ("checksums.json", '{"s": ' + "[" * 900 + "]" * 900 + "}", "holds more than checksums"),
        (".ebmend.toml", "a." * 400_000 + "a = 1", "limit of 200 dots"),
        ("d/" * 201 + "x.eb", "", "nested past the limit of 200"),
    ],
    ids=["json size", "json depth", "toml key", "folders"],
)
def test_the_files_around_a_recipe_have_limits_too(tmp_path, ebmend, name, content, said):
    write_recipe(tmp_path, "sources = ['s']")
    write(tmp_path / name, content)
    run = ebmend("lint", ".", capped=True)
    assert run.code and said in run.out + run.err
