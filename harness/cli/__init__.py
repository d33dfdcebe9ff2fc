"""What the commands share: their arguments, the terminal, the dry run and the starter file."""
