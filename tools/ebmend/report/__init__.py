"""The test report: one JSON document, and views of it."""
