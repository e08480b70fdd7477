"""A report on GitHub: its gist, and its comments on pull requests."""
