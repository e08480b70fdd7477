"""Write test patches by rule.

`engine.generate` makes a patch with one of the modules in `rules`, and writes no file. A rule's options are named as
its flags are, with underscores. `engine.again` makes a generated patch for other sources, from its `header`.
"""
