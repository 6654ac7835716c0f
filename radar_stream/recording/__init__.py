"""The service's own recordings, in MCAP. See docs/recordings.md."""
