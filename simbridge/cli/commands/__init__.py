"""One module per command. The module name is the command name."""
