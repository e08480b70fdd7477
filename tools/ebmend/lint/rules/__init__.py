"""The lint rules, by topic."""
