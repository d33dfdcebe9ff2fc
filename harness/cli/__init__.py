"""Code shared by the commands: arguments, terminal output, the dry run and the starter file."""
