"""A build that prints its secrets."""

import pytest

LONG = "zq" + "0123456789abcdef" * 8 + "qz"
SHAPED = "ghp_" + "Ab1" * 12
ENV = {
    "DB_PASS": "made-up-4711",
    "SERVICE_KEY": LONG,
    "ftp_proxy": "http://ann:pr0xy-w0rd@proxy.invalid:3128",
    "HARMLESS_NAME": SHAPED,
    "MY_TOKEN": "x",
    "UNLISTED": "a private matter",
    "CFLAGS": "-O2 -DPASSWORD=fl4g-w0rd",
}
PRINT = 'echo "six x $DB_PASS $SERVICE_KEY $ftp_proxy $HARMLESS_NAME"'


@pytest.fixture(scope="module")
def built(new_workshop):
    shop = new_workshop()
    recipes = [
        shop.recipe("command", runtest=f'echo "<testsuite>$({PRINT})</testsuite>" > results.xml; {PRINT}; false'),
        shop.recipe("console", sanity_check_commands=[f"{PRINT}; false"]),
        shop.recipe("finding", patches=["made-up-4711.patch"]),
    ]
    return shop.build(*recipes, env=ENV)


@pytest.mark.parametrize("secret", ["made-up-4711", LONG[:20], LONG[-20:], "pr0xy-w0rd", SHAPED[-20:], "fl4g-w0rd"])
def test_secret_is_in_no_file_and_not_on_the_terminal(built, secret):
    files = [path for path in built.folder.rglob("*") if path.is_file()]
    assert {"report.json", "report.md", "easybuild.log", "console.log", "command.log", "results.xml"} <= {
        path.name for path in files
    }
    assert [str(path) for path in files if secret in path.read_text()] == []
    assert secret not in built.out + built.err


def test_text_around_secrets_is_kept(built):
    line = "six x *** *** http://ann:***@proxy.invalid:3128 ***"
    assert built["command"]["excerpt"].endswith(line)
    assert line in built["console"]["error"] and line in built.out and line in built.markdown
    assert built.junit("command") == {"results.xml": f"<testsuite>{line}</testsuite>\n"}


def test_variables_keep_their_names(built):
    environment = built.report["environment"]
    assert [environment[name] for name in ("MY_TOKEN", "DB_PASS", "UNLISTED")] == [None] * 3
    assert environment["CFLAGS"] == "-O2 -DPASSWORD=***"
    assert "MY_TOKEN" in built.markdown and "a private matter" not in built.markdown
