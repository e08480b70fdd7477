"""The how-to page, from top to bottom, with the real eb and a fake GitHub."""

import subprocess
import sys

from support.manual import Shell, blocks
from support.shared import ROOT

PAGE = ROOT / "docs/tour.md"


def test_every_example_prints_what_the_page_shows(tmp_path, modules_tool, github):
    folder = tmp_path / "sample"
    subprocess.run([sys.executable, ROOT / "docs/sample/set_up.py", folder], check=True)
    repo = github.add_repo("our-site/easyconfigs", source=folder, branch="develop")
    (configuration,) = blocks(PAGE, "toml")
    (folder / "bot.toml").write_text(configuration.replace("1001", str(github.users["reviewer"].id)))
    git = {f"GIT_{role}_{key}": "reader" for role in ("AUTHOR", "COMMITTER") for key in ("NAME", "EMAIL")}
    own = {"EASYBUILD_PREFIX": folder, "EBMEND_DATA_DIR": tmp_path / "data"}
    shell = Shell(folder, {**modules_tool.env, **git, **own})
    *before, last = blocks(PAGE, "console")
    for block in before:
        shell.run(block)
    (pull,) = repo.pulls
    pull.add_comment("reviewer", "@maintainer please test @ laptop")
    shell.run(last)
    assert "**SUCCESS**" in pull.bodies[0]
