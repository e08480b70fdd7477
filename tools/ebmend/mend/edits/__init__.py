"""Edits of a recipe for a build that fails before its tests. A log selects among them, and supplies none of them."""
