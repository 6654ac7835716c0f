"""Time from the board's 32-bit cycle counter, for a capture and live. It does no I/O.

The counter spaces frames to within microseconds, which arrival times cannot. But it wraps every
21 s (7 s at 600 MHz), starts over at a reboot, and can be damaged like any other bytes. A
capture settles these by frame numbers and the next packet; a live stream, by the host's clock.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, pairwise

from radar_drivers.awr1843.packet import Packet
from radar_drivers.awr1843.wire import COUNTER_MODULUS, MAX_FRAME_PERIOD_NS
from radar_drivers.host_time import MIN_STEP_NS, HostTime, tightened

_USUAL_PERIOD_NS = 100_000_000
_GAP_AGREEMENT_NS = 500_000_000
_MAX_GAP_NS = 3_600_000_000_000


def _elapsed_ns(earlier: Packet, later: Packet, about_ns: int = 0) -> int:
    """The counter's advance, with as many whole wraps as bring it nearest to `about_ns`."""
    cycles = (later.cycles - earlier.cycles) % COUNTER_MODULUS
    wraps = round((about_ns * later.cycle_rate_hz / 1e9 - cycles) / COUNTER_MODULUS)
    return (cycles + max(wraps, 0) * COUNTER_MODULUS) * 1_000_000_000 // later.cycle_rate_hz


def _ordinary_step_ns(earlier: Packet, later: Packet) -> int | None:
    """The time between two packets if one simply follows the other."""
    step_ns = _elapsed_ns(earlier, later)
    follows = 0 <= later.frame_number - earlier.frame_number <= 1
    return step_ns if follows and 0 < step_ns <= MAX_FRAME_PERIOD_NS else None


def capture_times(packets: Iterable[Packet]) -> Iterator[tuple[int, Packet]]:
    """Give each packet a time in nanoseconds, rising from 0. It looks one packet ahead."""
    time_ns = ordinary_ns = ordinary_frames = 0
    last = None
    for packet, following in pairwise(chain(packets, [None])):
        assert packet is not None
        if last is not None:
            if following is not None:
                packet = _with_mended_counter(last, packet, following)
            if step_ns := _ordinary_step_ns(last, packet):
                ordinary_ns += step_ns
                ordinary_frames += packet.frame_number - last.frame_number
            else:
                period_ns = ordinary_ns // ordinary_frames if ordinary_frames else _USUAL_PERIOD_NS
                step_ns = _gap_ns(last, packet, period_ns)
            time_ns += max(step_ns, MIN_STEP_NS)
        yield time_ns, packet
        last = packet


def _with_mended_counter(before: Packet, packet: Packet, after: Packet) -> Packet:
    """A count that is not between those of its two close neighbours is damaged."""
    span = (after.cycles - before.cycles) % COUNTER_MODULUS
    if (
        (packet.cycles - before.cycles) % COUNTER_MODULUS > span
        and 0 <= after.frame_number - before.frame_number <= 2
        and _elapsed_ns(before, after) <= 2 * MAX_FRAME_PERIOD_NS
    ):
        return replace(packet, cycles=(before.cycles + span // 2) % COUNTER_MODULUS)
    return packet


def _gap_ns(earlier: Packet, later: Packet, period_ns: int) -> int:
    frames = later.frame_number - earlier.frame_number
    if frames < 0 or later.cycles == earlier.cycles:
        return period_ns  # A reboot, or two captures joined: nothing says how long it took.
    expected_ns = frames * period_ns
    gap_ns = _elapsed_ns(earlier, later, expected_ns)
    if abs(gap_ns - expected_ns) <= _GAP_AGREEMENT_NS and gap_ns <= _MAX_GAP_NS:
        return gap_ns
    return _elapsed_ns(earlier, later)


class HostClock:
    """Puts live packets on the host's monotonic clock. Its times always rise."""

    def __init__(self) -> None:
        self._last: Packet | None = None
        self._time = HostTime()

    def stamp(self, packets: Sequence[Packet], latest_ns: Sequence[int]) -> list[int]:
        """`latest_ns` holds the latest time that each packet's arrival allows."""
        bounds_ns = tightened(latest_ns, [_ordinary_step_ns(*pair) for pair in pairwise(packets)])
        return [self._advance(*pair) for pair in zip(packets, bounds_ns, strict=True)]

    def _advance(self, packet: Packet, latest_ns: int) -> int:
        last, self._last = self._last, packet
        step_ns = None
        if last and packet.frame_number >= last.frame_number:  # Otherwise the board has rebooted.
            about_ns = latest_ns - (self._time.time_ns or 0)
            step_ns = _ordinary_step_ns(last, packet) or _elapsed_ns(last, packet, about_ns)
        return self._time.advance(step_ns, latest_ns)
