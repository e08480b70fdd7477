"""Recipes (easyconfigs): read without executing them."""
