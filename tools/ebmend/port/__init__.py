"""Carry a series of patches from one version of the sources to another.

`series.port_series` gives each patch a verdict with its evidence, and writes nothing.
See docs/reference/port-verdicts.md.
"""
