"""The index of all recipes on the robot path: toolchains, dependencies, and who uses what."""
