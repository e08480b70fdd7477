"""A thin client for GitHub's REST API."""
