"""The command that sets up the system service."""
