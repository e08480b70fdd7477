"""Text that tries to be markup, and what GitHub would make of it."""

import re

from markdown_it import MarkdownIt

SECRET = "made-up-4711"
_PIECES = [
    *(
        "`",
        "``",
        "```",
        "\n```\n",
        "`" * 90,
        "\n" + "`" * 300 + "\n",
        "~~~",
        "\n",
        "\n\n",
        "\r",
        "\r\n",
        " ",
        "\t",
        "\\",
    ),
    *("|", "\\|", "*", "_", "# ", "- ", "1. ", "> ", "    ", "<!--", "-->", "</details>", "<details>", "&#64;intruder"),
    *(" @intruder ", "\n@intruder", "<intruder>", "[intruder](https://example.org)", '"><intruder x="', "</script>"),
    *(
        "\0",
        "\x1b[2J",
        "\x85",
        "\u2028",
        "\u202e",
        "\ud800",
        "\udcff",
        "é",
        "😀",
        "{{ 7 }}",
        "%s",
        "{0}",
        "/",
        "..",
        "::",
    ),
    *("TOKEN=", "--password ", "://a:", "@", f" {SECRET} ", "test_a", "2026-03-02T09:15:00", "0" * 40),
]
_PARSER = MarkdownIt("commonmark").enable("table")
_OWN_HTML = re.compile(r"<details><summary>[\w ,()']+</summary>|</details>|<br>|<!-- ebmend:[\w\s=%/,.~-]*-->")


def hostile_text(chance):
    text = "".join(chance.choices(_PIECES, k=chance.randint(0, 6)))
    return text * chance.choice([1] * 20 + [10, 200])


def assert_harmless(markdown):
    """Nothing that `hostile_text` gives has got out of its code."""
    assert SECRET not in markdown and not re.search("[\0\x1b\r\u202e\ud800-\udfff]", markdown)
    # GitHub's parser gives up on longer runs, where this one does not.
    assert "`" * 80 not in markdown
    depth = 0
    for token in (token for block in _PARSER.parse(markdown + "\n\nEnd") for token in block.children or [block]):
        if token.type.startswith("html"):
            assert _OWN_HTML.fullmatch(token.content.strip()), token.content
            depth += token.content.count("<details>") - token.content.count("</details>")
        elif token.type == "text":
            assert not re.search(r"@intruder|<intruder|`", token.content), token.content
        assert "example.org" not in token.attrs.get("href", "")
    assert (depth, token.type) == (0, "paragraph_close")
