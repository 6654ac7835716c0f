"""TI's AWR1843 and its siblings, running the out-of-box demo of the mmWave SDK."""

from radar_drivers.awr1843.clock import HostClock, capture_times
from radar_drivers.awr1843.console import FirmwareInfo, NeedsResetError
from radar_drivers.awr1843.decoder import Frame, FrameDecoder
from radar_drivers.awr1843.device import Awr1843
from radar_drivers.awr1843.emulator.server import Emulator
from radar_drivers.awr1843.emulator.sources import Source, looped
from radar_drivers.awr1843.packet import Packet
from radar_drivers.awr1843.parser import Counters, OtherFirmwareError, PacketParser
from radar_drivers.awr1843.ports import BoardPorts, Pin, find_boards
from radar_drivers.awr1843.profile import Profile, default_profile, load_profile, parse_profile

__all__ = [
    "Awr1843",
    "BoardPorts",
    "Counters",
    "Emulator",
    "FirmwareInfo",
    "Frame",
    "FrameDecoder",
    "HostClock",
    "NeedsResetError",
    "OtherFirmwareError",
    "Packet",
    "PacketParser",
    "Pin",
    "Profile",
    "Source",
    "capture_times",
    "default_profile",
    "find_boards",
    "load_profile",
    "looped",
    "parse_profile",
]
