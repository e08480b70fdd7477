"""One module for each command. It parses the flags, calls one workflow, and hands the result to `cli.render`."""
