"""The command that replays many captures."""
