"""The commands that reach across machines."""
