"""A pull request as a folder: fetched with git, merged into its target branch, and cached."""
