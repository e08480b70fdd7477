"""Run the real `eb`, and follow what it does."""
