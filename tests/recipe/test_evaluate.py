import ast
import random
import resource
import subprocess
import sys
from pathlib import Path

import pytest

from ebmend.errors import RecipeError
from ebmend.recipe.evaluate import evaluate
from support.programs import START, disagreement, random_program

CONSTANTS = {"ARCH": "x86_64", "SYSTEM": {"name": "system", "version": "system"}}


def values_of(source):
    return evaluate(ast.parse(source), CONSTANTS, Path("x.eb")).values


@pytest.mark.parametrize(
    "source",
    [
        "a = '%s-%03d' % ('x', 7) + 'y' * 2; b = '%(k)s' % {'k': 1}; c = 7 // 2 - 2 ** 3 + (1 << 2) / 4",
        "v = '1.22.3'; a = v.split('.')[:2]; b = '.'.join(a[::-1]); c = v.replace('.', '').zfill(8).upper()",
        "v = 3; a = f'{v:>4}-{v!r}-{ARCH.lower()}'; b = '{0}{x}{0[0]}'.format('ab', x=1)",
        "a = [x + y for x in 'ab' for y in 'cd' if y != 'c']; b = {k: v for k, v in zip('ab', range(2))}",
        "a = b = [1]; a += [2]; a.append(3); a.extend((4,)); c = a is b",
        "a, (b, *c), d = 1, 'xyz', 2",
        "a = {'k': []}; a['k'] += [1]; a['j'] = a.get('z', 5); a.update(q=1); del a['q']; b = sorted(a.items())[0]",
        "a = []\nfor i, x in enumerate('abcd'):\n  if x == 'b':\n    continue\n  elif i > 2:\n    break\n  a += [x]",
        "a = 1 if ARCH in ('x86_64', 'aarch64') and not 2 < 1 < 3 else 0; b = '' or None or 'z'",
        "a = [*'ab', *[1]]; b = {**{'k': 1}, 'j': 2} | {'z': 3}; c = {1, 2} - {2}",
        "a = chr(65) + str(int('12')) + repr(len([1])); b = max(x for x in (1, 3)); c = any([0, 1])",
        "a = isinstance([], (list, tuple)); b = list(reversed([1, 2])); c = dict(x=1); d = sum([1, 2])",
        "a = [3, 1]; a.sort(reverse=True); a.insert(0, a.pop()); b = 'a=b'.partition('='); c: int = -1",
    ],
)
def test_values_are_those_that_python_gives(source):
    expected = dict(CONSTANTS)
    exec(source, expected)
    assert values_of(source) == {name: value for name, value in expected.items() if name.islower() and name[0] != "_"}


@pytest.mark.slow
def test_random_programs_give_what_python_gives():
    chance = random.Random(1)
    assert list(filter(None, (disagreement(random_program(chance)) for _ in range(1500)))) == []


@pytest.mark.parametrize(
    "source",
    [
        "e -= {1}; l *= 2",  # in place, so `f` and `m` change too
        "e |= [1]",
        "l[len(l.pop()) - 1] += 'z'",
        "a = d.keys()[0]",
        "a = d.values() + ['x']",
        "a = d.keys() - ['k']; b = str(range(3))",
        "a = zip(l, l); b = [list(a), list(a)]",
        "a = [t for s in l if t for t in l]",
        "a = dict(k=1, **d)",
        "del (s, t)",
        "SYSTEM['name'] = 'x'; a = SYSTEM",
    ],
)
def test_corners_of_python_are_kept_to(source):
    assert disagreement(START + source) is None


def test_a_set_of_texts_gives_its_items_in_one_order():
    assert values_of("a = ''.join(set('hgfedcba'))") == {"a": "abcdefgh"}


def test_a_recipe_cannot_change_a_constant_for_the_next():
    values_of("toolchain = SYSTEM\ntoolchain['name'] = 'other'")
    assert CONSTANTS["SYSTEM"]["name"] == "system"


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("import os", "`import`"),
        ("def f(): pass", "`def`"),
        ("a = lambda: 1", "`lambda`"),
        ("while True: pass", "`while`"),
        ("a = open('f')", "calling `open`"),
        ("a = ''.__class__", "attribute access"),
        ("a = ''.__class__()", "method `__class__`"),
        ("a = '{0.__class__}'.format('')", "attributes"),
        ("a = sorted([], key=len)", "only where it is called"),
        ("a = local_absent", "`local_absent` is not defined"),
        ("a = 'x' + 1", "can only concatenate"),
        ("a = [('x', '1') ('y', '2')]", "comma is missing"),
        ("assert ARCH == 'z', 'only z'", "only z"),
    ],
)
def test_anything_else_is_refused_with_its_line(line, reason):
    with pytest.raises(RecipeError, match=reason) as caught:
        values_of(f"name = 'x'\n\n{line}\n")
    assert caught.value.line == 3


def test_a_missing_architecture_suggests_the_flag():
    with pytest.raises(RecipeError) as caught:
        values_of("a = {'aarch64': 1}[ARCH]")
    assert "--arch" in caught.value.hint


BOMBS = [
    "a = 'x' * 10 ** 12",
    "a = [[0] * 10000] * 10000",
    "a = 9 ** 9 ** 9",
    "a = 1 << 10 ** 12",
    "a = '%999999999999d' % 1",
    "a = '%*d' % (10 ** 12, 1)",
    "a = f'{1:999999999999}'",
    "a = format(1, '999999999999')",
    "a = '{:999999999999}'.format(1)",
    "a = 'x'.center(10 ** 12)",
    "a = ('\\t' * 1000).expandtabs(10 ** 9)",
    "a = 'x' * 100000; b = a.replace('x', a)",
    "a = 'x' * 100000; b = a.join(a)",
    "a = 'x' * 100000; b = ('{0}' * 100000).format(a)",
    "a = 'x' * 100000; b = ('%(a)s' * 100000) % {'a': a}",
    "a = list(range(10 ** 12))",
    "a = list(range(2 ** 2000, 2 ** 2000 + 1900000))",
    "a = '{:0000000000000999999999999}'.format(1)",
    "a = 'x' * 100000; b = a.join(c for c in a)",
    "a = sum(([0] * 9 for i in range(20000)), [])",
    "a = {i * (2 ** 61 - 1): 0 for i in range(20000)}",
    "a = round(1, -10 ** 9)",
    "a = 'x'\nfor i in range(99):\n  a += a",
    "a = [0]\nfor i in range(99):\n  a = [a, a]\nb = str(a)",
    "a = []\na.append(a)",
    "a = []\nb = [[a] * 1000] * 1000\na.append('x' * 1000000)",
    "a = [1]\nfor i in a:\n  a.append(i)",
    "for i in range(9999):\n  for j in range(9999):\n    pass",
    "a = [0 for i in range(9999) for j in range(9999)]",
]


@pytest.mark.slow
def test_recipes_that_would_explode_are_refused_under_a_cap_on_memory_and_time():
    program = f"""
import ast, pathlib
from ebmend.errors import RecipeError
from ebmend.recipe.evaluate import evaluate
for source in {BOMBS!r}:
    try:
        evaluate(ast.parse(source), {{}}, pathlib.Path("x.eb"))
        print("accepted:", source)
    except RecipeError as error:
        if not any(word in error.reason for word in ("limit", "nested", "not supported")):
            print(source, error)
"""

    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))
        resource.setrlimit(resource.RLIMIT_CPU, (120, 120))

    done = subprocess.run([sys.executable, "-c", program], preexec_fn=cap, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
