"""Findings about recipes and patches."""
