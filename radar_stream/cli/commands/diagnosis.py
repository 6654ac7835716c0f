"""The command that finds out why a board is silent."""
