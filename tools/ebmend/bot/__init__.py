"""A build bot: from a comment on a pull request to one job and one test report."""
