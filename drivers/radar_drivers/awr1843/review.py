"""What is wrong with a profile, in words that say what to change."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from radar_drivers.awr1843.commands import ARGUMENT_COUNTS, MAX_LINE_BYTES, missing_commands
from radar_drivers.awr1843.subframe import Subframe
from radar_drivers.excerpts import excerpt

if TYPE_CHECKING:
    from radar_drivers.awr1843.profile import Profile

_BANDS_GHZ = ((76.0, 81.0), (57.0, 64.0))
_MAX_SAMPLE_RATE_HZ = 12.5e6
_L3_MEMORY_BYTES = 1 << 20
_ROUNDING_S = 0.1e-6
_BRISK_WALK_MPS = 2.0
_COARSE_DOPPLER_MPS = 0.3
_BUSY_SCENE_POINTS = 150
_SLOW_FRAME_S = 0.2


def faults(profile: "Profile") -> Iterator[str]:
    """Why no board can deliver points with it."""
    for subframe in profile.subframes:
        yield from timing_faults(subframe)
        if not subframe.outputs.points:
            yield "guiMonitor turns the points off: set its second value to 1."
        if subframe.chirping_s < subframe.period_s < subframe.busy_s(0):
            yield (
                f"Even an empty frame needs {subframe.busy_s(0) * 1e3:.0f} ms of a "
                f"{subframe.period_s * 1e3:g} ms period, which halts the board: "
                "turn off guiMonitor's maps or lengthen the period."
            )
    for command in profile.commands:
        text = str(command)
        if len(text) > MAX_LINE_BYTES or not (text.isascii() and text.isprintable()):
            yield f"Line {command.line} must be ASCII, {MAX_LINE_BYTES} characters at most."


def timing_faults(subframe: Subframe) -> Iterator[str]:
    chirp = subframe.chirp
    if chirp.idle_s < 0:
        yield f"profileCfg has a negative idle time, {chirp.idle_s * 1e6:g} us: make it positive."
    if (sampled_s := chirp.adc_start_s + chirp.sampling_s) > chirp.ramp_s + _ROUNDING_S:
        yield (
            f"Sampling ends at {sampled_s * 1e6:.1f} us, after the ramp's "
            f"{chirp.ramp_s * 1e6:g} us: take fewer samples or sample faster in profileCfg."
        )
    if subframe.chirping_s >= subframe.period_s:
        yield (
            f"The chirps take {subframe.chirping_s * 1e3:.1f} ms of a "
            f"{subframe.period_s * 1e3:g} ms period: use fewer loops or a longer period."
        )


def chip_limits(subframe: Subframe) -> Iterator[str]:
    """What an xWR1843 should refuse with a bare error code. A sibling chip may allow it."""
    chirp = subframe.chirp
    start_ghz, end_ghz = chirp.start_hz / 1e9, round(chirp.end_hz / 1e9, 2)
    if not any(low <= start_ghz and end_ghz <= high for low, high in _BANDS_GHZ):
        yield f"The sweep from {start_ghz:g} to {end_ghz:g} GHz leaves the chip's band."
    if chirp.sample_rate_hz > _MAX_SAMPLE_RATE_HZ:
        yield f"The sample rate is above the chip's {_MAX_SAMPLE_RATE_HZ / 1e3:.0f} ksps."
    if subframe.radar_cube_bytes > _L3_MEMORY_BYTES:
        yield (
            f"The radar cube needs {subframe.radar_cube_bytes >> 10} KiB of the chip's "
            f"{_L3_MEMORY_BYTES >> 10}: use fewer samples or loops."
        )


def warnings(profile: "Profile") -> Iterator[str]:
    """What may stop it on an AWR1843, or make it poor for odometry."""
    yield from firmware_warnings(profile)
    for subframe in profile.subframes:
        yield from chip_limits(subframe)
        yield from _odometry_warnings(subframe)
    if profile.frame_limit:
        yield f"The sensor stops after {profile.frame_limit} frames: ask for 0 to run on."
    if profile.hardware_triggered:
        yield "Frames wait for a pulse on SYNC_IN: choose trigger 1 to run freely."
    if any(c.name == "calibData" and any(c.numbers[:1]) for c in profile.commands):
        yield "calibData writes the board's flash at every start: use calibData 0 0 0."


def firmware_warnings(profile: "Profile") -> Iterator[str]:
    if profile.foreign_commands:
        yield (
            "It is written for other firmware, or mistyped: TI's out-of-box demo does not know "
            f"{', '.join(map(excerpt, profile.foreign_commands[:4]))}."
        )
    elif profile.predates_sdk3:
        yield "It is written for mmWave SDK 1 or 2, which the AWR1843 does not run."
    else:
        if missing := missing_commands(profile.commands):
            yield f"The demo will not start without {', '.join(missing)}."
        for command in profile.commands:
            given = len(command.arguments)
            if (expected := ARGUMENT_COUNTS.get(command.name, given)) != given:
                yield (
                    f"Line {command.line}: on an xWR18xx, {command.name} takes {expected} values, "
                    f"not {given}."
                )


def _odometry_warnings(subframe: Subframe) -> Iterator[str]:
    if subframe.clutter_removal:
        yield "Clutter removal hides the static world at standstill: use clutterRemoval -1 0."
    if subframe.max_doppler_mps < _BRISK_WALK_MPS:
        yield f"Doppler wraps at {subframe.max_doppler_mps:.2f} m/s: shorten the idle time."
    if subframe.doppler_step_mps > _COARSE_DOPPLER_MPS:
        yield (
            f"The Doppler step of {subframe.doppler_step_mps:.2f} m/s reads slow motion as none: "
            "use more loops."
        )
    if not subframe.has_elevation:
        yield "Without the elevation transmitter, a BOOST board puts every point at z = 0."
    if subframe.period_s > _SLOW_FRAME_S:
        yield f"{1 / subframe.period_s:.1f} frames a second is few for odometry: aim for 10."
    if 0 < subframe.max_points_per_frame < _BUSY_SCENE_POINTS:
        yield (
            f"The UART carries {subframe.max_points_per_frame} points a frame, and a busier scene "
            "halts the board: lengthen the period or send less in guiMonitor."
        )
