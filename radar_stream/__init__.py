"""Real-time inference for mmWave radar."""
