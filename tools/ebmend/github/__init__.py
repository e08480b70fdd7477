"""A thin client for GitHub's REST API, and the staging of pull requests."""
