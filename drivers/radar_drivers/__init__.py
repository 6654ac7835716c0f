"""Drivers and emulators for mmWave radar boards. Usable without the rest of radar-stream."""
