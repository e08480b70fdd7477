"""Recipes whose lists of patches and checksums are laid out in every way that people write them."""

from support.recipes import HEAD


def _brackets(chance, items, pair, indent=""):
    """`items` between a pair of brackets, in one style or in a mix of styles."""
    inner = indent + chance.choice(["    ", "    ", "  ", "\t"])
    comments = ["", "", "", "  # why", " #,) ]'", "  # größe"]

    def broken():
        above = chance.choice(["", "", "", "", f"{inner}# note\n", "\n"])
        return f"{chance.choice(comments)}\n{above}{inner}"

    styles = chance.choice([[lambda: " "], [broken], [broken], [broken, lambda: " ", lambda: ""]])
    text = pair[0] + chance.choice(["", "", chance.choice(styles)(), chance.choice(styles)()])
    for number, item in enumerate(items):
        text += ("," + chance.choice(styles)()) * bool(number) + item
    text += chance.choice(["", ","]) * bool(items)
    return text + chance.choice(["", "", " ", f"{chance.choice(comments)}\n{indent}"]) + pair[1]


def random_recipe(chance):
    """The text, and the number of the part that has the patches."""
    quote = chance.choice("''\"")
    names = [f"p{number}{'x' * chance.choice([0, 0, 40])}.patch" for number in range(chance.randint(0, 3))]
    forms = ["'N'", "'N'", "'N'", "('N', 1)", "('N')", "{'name': 'N', 'level': 2}", "('N',\n     'dir')"]
    patches = [chance.choice(forms).replace("N", name).replace("'", quote) for name in names]
    form = chance.choice(["'H'", "{'N': 'H'}", "{'N':\n     'H'}", "('H', 'H')", "None"])
    sums = [
        form.replace("{'N'", "{'" + name + "'").replace("H", str(number) * 64).replace("'", quote)
        for number, name in enumerate(["s.tar", *names])
    ]
    lists = {"patches": patches} if names or chance.random() < 0.3 else {}
    if chance.random() < 0.9:
        lists["checksums"] = sums
    is_extension = chance.random() < 0.35
    if is_extension:
        options = [f"'{name}': {_brackets(chance, items, '[]', ' ' * 8)}" for name, items in lists.items()]
        fields = ["'e'", "'1'"] + [_brackets(chance, options, "{}", "    ")] * bool(options or chance.random() < 0.5)
        body = "exts_list = " + _brackets(chance, ["(" + ", ".join(fields) + ")"], "[]")
    else:
        lines = ["sources = ['s.tar']" + chance.choice(["", "  # c"])]
        for name, items in lists.items():
            cut = chance.choice([len(items)] * 3 + [chance.randint(0, len(items))])
            joint = chance.choice([f"\n{name} += ", " + "])
            rest = joint + _brackets(chance, items[cut:], "[]") if items[cut:] else ""
            lines.append(f"{name} = {_brackets(chance, items[:cut], '[]')}{rest}" + chance.choice(["", "", "  # end"]))
        body = chance.choice(["\n", "\n", "\n\n"]).join(lines)
    text = HEAD.format(name="demo", version="1.0", easyblock="Tarball") + body + chance.choice(["\n", "\n", ""])
    return text.replace("\n", chance.choice(["\n", "\n", "\r\n"])), int(is_extension)
