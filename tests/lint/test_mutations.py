"""Whatever slips a recipe has, it gets findings and never a crash, and `--fix` comes to rest."""

import contextlib
import json
import random

import pytest

from ebmend.errors import EbmendError
from ebmend.series.summary import summarize
from support.mutations import mutated
from support.recipes import PATCH, sha256, write, write_recipe

BODY = f"""
versionsuffix = '-CUDA-%(cudaver)s'
source_urls = ['https://example.org/%(version)s']
sources = [SOURCE_TAR_GZ]
patches = [
    'a.patch',
    ('b.patch', 1),
]
checksums = [
    {{'demo-1.0.tar.gz': '{"5" * 64}'}},
    {{'a.patch': '{sha256(PATCH)}'}},
    '{sha256("B" + PATCH)}',
]
dependencies = [
    ('CUDA', '12.6.0', '', SYSTEM),
    ('zlib', '1.3'),
]
exts_list = [
    ('e', '2', {{
        'patches': ['a.patch'],
        'checksums': [None, '{sha256(PATCH)}'],
    }}),
]
"""


@pytest.mark.slow
def test_recipes_with_random_slips(tmp_path, lint, eb_info, settings):
    write(tmp_path / "a.patch", PATCH)
    write(tmp_path / "b.patch", "B" + PATCH)
    path = write_recipe(tmp_path, BODY)
    text, chance, rules = path.read_text(), random.Random(1), set()
    for _ in range(120):
        write(path, mutated(chance, text))
        before = lint(path, fix=False)
        rules.update(finding.rule for finding in before)
        with contextlib.suppress(EbmendError):
            json.dumps(summarize(path, eb_info, settings).to_json())
        if any(finding.fixable for finding in before):
            after, mended = lint(path, fix=True), path.read_bytes()
            assert lint(path, fix=True) == after and path.read_bytes() == mended
    assert len(rules) > 8
