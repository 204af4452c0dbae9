"""The command line: it parses flags and calls the function of the same name."""
