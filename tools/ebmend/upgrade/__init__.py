"""A recipe moved to a new version, with its patches."""
