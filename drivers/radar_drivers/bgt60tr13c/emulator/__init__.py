"""A strict stand-in for a BGT60TR13C on its baseboard."""
