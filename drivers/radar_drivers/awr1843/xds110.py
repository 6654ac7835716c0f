"""Resets the radar chip through the XDS110 debug probe on its board."""

import time
from typing import Any

from radar_drivers.awr1843.ports import XDS110, UsbBridge
from radar_drivers.errors import DeviceError
from radar_drivers.usb_bus import find_devices, location

_PROBE_INTERFACE = 2
_ASSERT_RESET = bytes([0x2A, 0x02, 0x00, 0x0E, 0x00])
_RELEASE_RESET = bytes([0x2A, 0x02, 0x00, 0x0E, 0x01])
_PULSE_S = 0.1
_PULSES = 2


def reset_board(bridge: UsbBridge | None, backend: Any = None) -> None:
    """Pulse the reset line behind `bridge`. `backend` is one of pyusb's, by default libusb."""
    if bridge is None or bridge.usb_id != XDS110:
        raise DeviceError("no XDS110 is known to be behind these ports")
    import usb.core
    import usb.util

    try:
        vendor, product = XDS110
        probes = find_devices(backend, idVendor=vendor, idProduct=product)
        probe = next((found for found in probes if location(found) == bridge.location), None)
        if probe is None:
            raise DeviceError("its XDS110 cannot be told from other USB devices")
        try:
            _pulse(probe)
        finally:
            usb.util.dispose_resources(probe)
    except usb.core.NoBackendError as error:
        raise DeviceError("libusb is not installed") from error
    except (usb.core.USBError, NotImplementedError) as error:
        raise DeviceError(f"its XDS110 cannot be used: {error}") from error


def _pulse(probe: Any) -> None:
    # Setting a configuration, as most USB code does, would disconnect the open serial ports.
    interface = probe.get_active_configuration()[(_PROBE_INTERFACE, 0)]
    outward = next(endpoint for endpoint in interface if not endpoint.bEndpointAddress & 0x80)
    for request in (_ASSERT_RESET, _RELEASE_RESET) * _PULSES:
        outward.write(request)
        time.sleep(_PULSE_S)
