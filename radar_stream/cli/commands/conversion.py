"""The command that changes formats."""
