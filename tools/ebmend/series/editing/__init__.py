"""Edit a series as git commits, and write patches back: `series checkout`, `series export` and `patch refresh`."""
