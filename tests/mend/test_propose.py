import pytest

from ebmend.mend.propose import MendOptions, PatchProposer
from ebmend.patchgen.header import PatchMetadata
from ebmend.progress import SILENT
from ebmend.series.source_tree import open_source
from ebmend.triage.run import triage
from support.recipes import write


@pytest.mark.slow
def test_tests_past_the_limit_are_listed_and_the_others_get_their_patch(tmp_path, settings):
    names = [f"test_{number}" for number in range(302)]
    methods = "".join(f"    def {name}(self): pass\n" for name in names)
    write(tmp_path / "demo/test_it.py", f"import unittest\nclass TestA(unittest.TestCase):\n{methods}")
    cases = (f'<testcase classname="test_it.TestA" name="{name}"><failure message="no"/></testcase>' for name in names)
    found = triage(write(tmp_path / "junit.xml", f"<testsuite>{''.join(cases)}</testsuite>"))
    with open_source(tmp_path / "demo", settings) as sources:
        proposer = PatchProposer(found, sources, MendOptions(PatchMetadata(), rules=["skip-test"]), SILENT)
        proposer.run()
    assert sum(proposal.patch.data.count(b"@unittest.skip") for proposal in proposer.proposals) == 300
    assert sum(len(leftover.tests) for leftover in proposer.leftovers) == 2
    assert "no more than 300 tests" in proposer.leftovers[0].reason
