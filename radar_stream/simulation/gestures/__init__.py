"""Simulated people in front of a BGT60TR13C, as raw frames with their truth."""

from radar_stream.simulation.gestures.body import Person, random_person
from radar_stream.simulation.gestures.scenes import (
    Scene,
    demo_script,
    empty_room,
    film,
    random_scene,
)
from radar_stream.simulation.gestures.script import Script
from radar_stream.simulation.gestures.sensor import Sensor, random_chirps, random_sensor

__all__ = [
    "Person",
    "Scene",
    "Script",
    "Sensor",
    "demo_script",
    "empty_room",
    "film",
    "random_chirps",
    "random_person",
    "random_scene",
    "random_sensor",
]
