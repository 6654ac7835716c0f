"""Turns radar frames into what models see. Training and the service share this code."""
