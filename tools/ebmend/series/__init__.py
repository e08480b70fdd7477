"""A recipe's patches in order, each with its verdict."""
