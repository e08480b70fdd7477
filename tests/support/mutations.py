"""Recipes with slips in them."""

import re

_TOKEN = re.compile(r"""'[^'\n]*'|"[^"\n]*"|\w+|\s+|.""", re.S)
_VALUES = [
    *("None", "True", "0", "-1", "1.5", "''", "' '", "[]", "()", "{}", "[[]]", "[None]", "{1}", "{1: 2}", "{(): []}"),
    *("'%'", "'%(name)s'", "'%(zz)s'", "'../x'", "'/'", r"'\0'", r"'\ud800'", r"'a\nb'", "'é'", "'x' * 5000"),
    *("'a.patch'", "('a.patch', 1)", "('a.patch', 'd')", "{'name': 'a.patch'}", "{'a.patch': 'f' * 64}", "('md5', [])"),
    *("('a', '1')", "('a', '1', {})", "{'filename': 'f'}", "SYSTEM", "ARCH", "range(2)", "zip('a')", "{}.keys()"),
    *("'http://example.org/a.patch'", "'a' 'b'", "f'{ARCH}'", "10 ** 99", "frozenset('a')", "*[]", "{'arch=*': 1}"),
]
_NAMES = [
    *("patches", "checksums", "sources", "source_urls", "dependencies", "builddependencies", "exts_list", "crates"),
    *("components", "exts_default_options", "default_component_specs", "excluded_tests", "easyblock", "toolchain"),
    *("versionsuffix", "postinstallpatches", "data_sources", "source_tmpl", "start_dir", "name", "deps", "nosource"),
]


def mutated(chance, text):
    tokens = _TOKEN.findall(text)
    for _ in range(chance.randint(1, 3)):
        at, kind = chance.randrange(len(tokens)), chance.random()
        strings = [number for number, token in enumerate(tokens) if token[:1] in ("'", '"')] or [at]
        value = chance.choice(["%s", "%s", "%s", "[%s]", "[('a', '1', {'NAME': %s})]", "{'NAME': %s}", "{'': [%s]}"])
        value = value.replace("NAME", chance.choice(_NAMES)) % chance.choice(_VALUES)
        if kind < 0.35:
            tokens[chance.choice(strings)] = value
        elif kind < 0.6:
            tokens.append(f"\n{chance.choice(_NAMES)} = {value}\n")
        elif kind < 0.8:
            lines = "".join(tokens).splitlines(keepends=True)
            line = chance.choice(lines) if chance.random() < 0.6 else lines.pop(chance.randrange(len(lines)))
            lines.insert(chance.randint(max(0, len(lines) - 25), len(lines)), line)
            tokens = _TOKEN.findall("".join(lines))
        else:
            tokens[at] = chance.choice(["", "", "\n", tokens[at].strip(), ",", chance.choice(tokens)])
    return "".join(tokens)
