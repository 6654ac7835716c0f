"""The failures that a user can act on. Anything else that escapes is a bug."""


class RadarError(Exception):
    """A failure whose message names the cause and, where there is one, the fix."""


class InputError(RadarError):
    """A file or a setting is wrong, so trying again will not help."""


class DeviceError(RadarError):
    """A board is absent, busy, silent or in need of a reset."""


class BusyError(DeviceError):
    """Another program has the board's port."""
