"""One module for each command: `describe(parser)` adds its arguments, and `run(args)` does it."""
