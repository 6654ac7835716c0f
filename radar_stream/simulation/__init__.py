"""Simulated drives with their truth, for training, the tests and the demo."""

from radar_stream.simulation.drives import (
    SimulatedDrive,
    indoor_drive,
    random_drive,
    room_tour,
    simulate,
)
from radar_stream.simulation.radar import RadarModel

__all__ = ["RadarModel", "SimulatedDrive", "indoor_drive", "random_drive", "room_tour", "simulate"]
