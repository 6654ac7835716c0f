"""Infineon's BGT60TR13C on the Radar Baseboard MCU7. An independent implementation."""

from radar_drivers.bgt60tr13c.bridge import Identity
from radar_drivers.bgt60tr13c.decoder import Counters, Frame, FrameDecoder
from radar_drivers.bgt60tr13c.device import Bgt60tr13c
from radar_drivers.bgt60tr13c.discovery import find_ports
from radar_drivers.bgt60tr13c.emulator.handlers import Hardware
from radar_drivers.bgt60tr13c.emulator.server import Emulator
from radar_drivers.bgt60tr13c.emulator.sources import Source, looped
from radar_drivers.bgt60tr13c.profile import Profile, default_profile, load_profile, parse_profile
from radar_drivers.bgt60tr13c.settings import Settings

__all__ = [
    "Bgt60tr13c",
    "Counters",
    "Emulator",
    "Frame",
    "FrameDecoder",
    "Hardware",
    "Identity",
    "Profile",
    "Settings",
    "Source",
    "default_profile",
    "find_ports",
    "load_profile",
    "looped",
    "parse_profile",
]
