"""The results of every build, and what they say together: what is new, what is flaky, what depends on the host."""
