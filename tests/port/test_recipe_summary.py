"""The Markdown summary of an upgrade."""

import re
from pathlib import Path

from ebmend.port.model import PortResult
from ebmend.upgrade.model import PortedPatch, UpgradedRecipe
from ebmend.upgrade.summary import render_summary


def summary(*fates):
    patches = [PortedPatch(ported, None, None) for ported in fates]
    return render_summary([UpgradedRecipe(Path("a-1.eb"), Path("a-2.eb"), "a", "1", "2", patches)])


def test_text_from_patches_stays_inside_code():
    odd = "`@someone\n\n# <b>|"
    text = summary(PortResult(odd, "conflict", review=(odd,), conflict="```\n@someone"))
    assert text.count("@someone") == 5
    assert "@someone" not in re.sub(r"(?s)(`+)(?!`).*?(?<!`)\1(?!`)", "", text)


def test_evidence_is_cut_to_fit_a_pull_request():
    text = summary(*(PortResult(f"p{n}.patch", "conflict", conflict=("x" * 150 + "\n") * 99) for n in range(60)))
    assert len(text) < 65_536
    assert "| `p59.patch` | conflict |" in text
    assert "is left out" in text
