import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from radar_drivers.awr1843 import FrameDecoder, HostClock, Packet, capture_times, default_profile

MS = 1_000_000
PERIOD = 100 * MS


def tick(frame, board_ns, version=0x03060000, platform=0xA1843, rate_hz=200_000_000):
    cycles = board_ns * rate_hz // 1_000_000_000 % 2**32
    return Packet(version, platform, frame, cycles, 0, 64, (1,), np.empty((0, 5), np.float32), 0)


def steady(frames, **sender):
    return [tick(frame, frame * PERIOD, **sender) for frame in frames]


def times_ms(packets):
    return [round(time_ns / MS) for time_ns, _ in capture_times(packets)]


def stamps(packets, arrivals_ns):
    clock = HostClock()
    pairs = zip(packets, arrivals_ns, strict=True)
    return np.array([clock.stamp([packet], [int(arrival)])[0] for packet, arrival in pairs])


@pytest.mark.parametrize(
    "sender", [{}, {"version": 0x02010004, "platform": 0xA1642, "rate_hz": 600_000_000}]
)
def test_a_capture_runs_on_over_wraps_and_gaps_longer_than_a_wrap(sender):
    frames = [*range(200, 450), *range(1200, 1210)]
    assert times_ms(steady(frames, **sender)) == [100 * (frame - 200) for frame in frames]


def test_a_pause_of_the_sensor_is_kept():
    packets = [*steady([1, 2]), tick(3, 5200 * MS), tick(4, 5300 * MS)]
    assert times_ms(packets) == [0, 100, 5100, 5200]


def test_a_reboot_in_a_capture_takes_one_period():
    assert times_ms(steady([90, 91, 92, 1, 2])) == [0, 100, 200, 300, 400]


@pytest.mark.parametrize("field", ["cycles", "frame_number"])
@pytest.mark.parametrize("bit", [1 << 27, 1 << 31])
def test_one_damaged_counter_leaves_a_capture_in_time(field, bit):
    packets = steady(range(1, 8))
    setattr(packets[3], field, getattr(packets[3], field) ^ bit)
    assert times_ms(packets) == list(range(0, 700, 100))


@pytest.mark.parametrize("drift", [-200e-6, 0, 200e-6])
def test_live_times_follow_a_drifting_board_without_the_hosts_jitter(drift):
    frames = np.arange(3000)
    true_ns = 10**12 + frames * PERIOD * (1 + drift)
    delays_ns = np.random.default_rng(0).exponential(5 * MS, len(frames))
    error_ns = stamps(steady(frames.tolist()), true_ns + delays_ns) - true_ns
    assert np.abs(error_ns[50:]).max() < 1.5 * MS


@pytest.mark.parametrize("stall_frames", [5, 150])
def test_a_stalled_host_does_not_bunch_its_backlog(stall_frames):
    true_ns = np.arange(200) * PERIOD
    arrivals_ns = true_ns.copy()
    arrivals_ns[20 : 20 + stall_frames] = true_ns[20 + stall_frames]
    np.testing.assert_array_equal(stamps(steady(range(200)), arrivals_ns), true_ns)


def test_a_backlog_at_the_very_start_keeps_its_spacing():
    times_ns = HostClock().stamp(steady([1, 2, 3]), [10 * PERIOD] * 3)
    assert times_ns == [8 * PERIOD, 9 * PERIOD, 10 * PERIOD]


def test_live_gaps_and_reboots_take_their_length_from_the_host():
    packets = steady([1, 2, 602, 603, 1, 2])
    arrivals_ns = np.array([1, 2, 602, 603, 700, 701]) * PERIOD
    np.testing.assert_array_equal(stamps(packets, arrivals_ns), arrivals_ns)


@given(st.lists(st.tuples(st.integers(0, 2**32 - 1), st.integers(0, 10**11)), min_size=2))
def test_time_rises_whatever_the_counters_say(readings):
    packets = [tick(*reading) for reading in readings]
    arrivals_ns = np.arange(len(packets)) * PERIOD
    live_ns = stamps(packets, arrivals_ns)
    assert (np.diff(live_ns) > 0).all()
    assert (live_ns <= arrivals_ns).all()
    assert (np.diff([time_ns for time_ns, _ in capture_times(packets)]) > 0).all()


@pytest.mark.parametrize("release", [b"", b"\x02\x01\x04"])
def test_a_held_frame_keeps_the_time_of_its_last_byte(packet, release):
    decoder = FrameDecoder(default_profile())
    assert decoder.feed(packet(padding=b"\x02"), 5 * PERIOD) == []
    [frame] = decoder.feed(release, 6 * PERIOD)
    assert frame.received_ns == 5 * PERIOD


def test_a_frames_time_does_not_depend_on_its_size(packet):
    decoder = FrameDecoder(default_profile())
    times_ns = []
    for number, size in enumerate([200, 1, 250], start=1):
        data = packet(number, [(0, 1, 0, 0)] * size)
        [frame] = decoder.feed(data, number * PERIOD + len(data) * 11_200)
        times_ns.append(frame.cloud.time_ns)
    assert np.diff(times_ns) == pytest.approx([PERIOD, PERIOD], abs=10)
