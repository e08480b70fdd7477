"""Builds whose folders are kept, so that their tests can be run again and eb can go on in them."""
