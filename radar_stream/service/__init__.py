"""The live service: a supervisor that publishes, a driver for each radar, and a model worker."""
