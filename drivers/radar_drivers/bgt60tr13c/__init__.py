"""Infineon's BGT60TR13C on the Radar Baseboard MCU7. An independent implementation."""

from radar_drivers.bgt60tr13c.profile import Profile, default_profile, load_profile, parse_profile
from radar_drivers.bgt60tr13c.settings import Settings

__all__ = ["Profile", "Settings", "default_profile", "load_profile", "parse_profile"]
