"""Facts that separate failing hosts from passing ones."""

import itertools
import random

import pytest

from ebmend.history.host_factors import separators
from ebmend.history.hosts import against_hosts
from ebmend.history.model import HostFacts
from support.runs import results_of


def found(fact, failing, passing):
    sides = ([HostFacts(**{fact: value}) for value in side] for side in (failing, passing))
    return [(s.fact, s.evidence) for s in separators(*sides)]


@pytest.mark.parametrize(
    ("fact", "failing", "passing", "evidence"),
    [
        ("microarchitecture", "a", "b", "thin"),
        ("microarchitecture", "aaa", "bbb", "fair"),
        ("microarchitecture", "aaaaa", "bbbbb", "strong"),
        ("microarchitecture", "a", "bcdef", "thin"),
        ("microarchitecture", "aab", "bcc", None),
        ("microarchitecture", "abc", "def", None),
        ("gpu", ["G1", "G2", "G3"], ["none"] * 3, "fair"),
        ("build_path_length", [61, 75, 90], [14, 20, 33], "fair"),
        ("build_path_length", [14, 75], [20, 33], None),
    ],
)
def test_evidence_is_as_strong_as_the_split_is_unlikely(fact, failing, passing, evidence):
    assert found(fact, failing, passing) == ([(fact, evidence)] if evidence else [])


def test_fact_that_one_side_does_not_state_separates_nothing():
    assert separators([HostFacts(os="A")], [HostFacts()]) == []


def test_six_hosts_of_which_three_fail_are_told_apart_by_the_one_fact_that_fits(past):
    for number, length in enumerate([12, 70, 20, 81, 25, 64]):
        facts = {"build_path_length": length, "microarchitecture": f"cpu{number // 2}", "os": "Linux"}
        state = "F" if length > 50 else "P"
        past.add(results_of(a=state, b=state, always="F", fine="P"), host=f"node{number}", facts=facts)
    matrix = past.ask(against_hosts)
    first, second = matrix.tests
    assert first.tests == ["test_x.py::a", "test_x.py::b"] and first.cells == ("passes", "fails") * 3
    assert [s.sentence for s in first.separators] == [
        "length of the build path: 64 to 81 where it fails, 12 to 25 where it passes"
    ]
    assert "no passing one" in second.conclusion and set(matrix.build.cells) == {"fails"}


def test_it_says_so_when_nothing_separates_them(past):
    past.series("F", facts={"os": "Linux"})
    past.series("P", facts={"os": "Linux"}, host="node2")
    assert past.ask(against_hosts).build.conclusion == "no recorded fact separates 1 failing from 1 passing host"


def test_hosts_that_vary_or_skip_are_on_neither_side(past):
    for host, letters, system in (("a", "F", "X"), ("b", "P", "Y"), ("c", "PF", "Y"), ("d", "S", "X")):
        past.series(letters, host=host, facts={"os": system})
    (row,) = past.ask(against_hosts).tests
    assert row.cells == ("fails", "passes", "varies", "not-run") and len(row.separators) == 1


def test_host_whose_facts_changed_counts_as_two(past):
    past.series("P", facts={"gpu_driver": "550"})
    past.series("F", facts={"gpu_driver": "560"})
    assert [host.label for host in past.ask(against_hosts).hosts] == ["node1", "node1 (2)"]


def test_only_runs_of_one_content_are_compared(past):
    past.series("F")
    past.series("P", host="node2")
    past.series("P", host="node3", content="patched")
    matrix = past.ask(against_hosts)
    assert (len(matrix.hosts), matrix.other_runs) == (2, 1)
    assert len(past.ask(against_hosts, any_content=True).hosts) == 3


def test_chance_is_the_share_of_all_splits_that_part_no_value():
    chance = random.Random(3)
    for _ in range(200):
        failing, passing = ["x"] * chance.randint(1, 6), chance.choices("abcde", k=chance.randint(1, 6))
        hosts = failing + passing
        splits = list(itertools.combinations(range(len(hosts)), len(failing)))
        clean = sum(sum(map(hosts.count, {hosts[n] for n in split})) == len(split) for split in splits)
        (separator,) = separators(*([HostFacts(os=value) for value in side] for side in (failing, passing)))
        assert separator.chance == clean / len(splits)


@pytest.mark.slow
def test_very_many_hosts_that_all_differ():
    assert found("os", map(str, range(20_000)), map(str, range(20_000, 40_000))) == []
