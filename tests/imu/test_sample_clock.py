import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from radar_drivers.imu.clock import SampleClock

TRUE_NS = 10**12 + np.arange(3000) * 5_000_000


def errors_ms(ticks, true_ns=TRUE_NS):
    """Through a USB bridge that hands over its bytes every 16 ms, on a host that stalls."""
    chance = np.random.default_rng(0)
    waits_ms = 16 + chance.exponential(1, 2000) + 80 * (chance.random(2000) < 0.02)
    clock, stamps_ns = SampleClock(), []
    for read_ns in true_ns[0] + (waits_ms.cumsum() * 1e6).astype(int):
        if burst := ticks[len(stamps_ns) : true_ns.searchsorted(read_ns)]:
            stamps_ns += clock.stamp(burst, int(read_ns)).tolist()
    return (stamps_ns - true_ns)[400:-20] / 1e6


@pytest.mark.parametrize("tick_ns", [None, 1, 1e3, 1.01e6, 0.99e9])
def test_bursts_are_spread_out_whatever_the_sensors_unit(tick_ns):
    ticks = (TRUE_NS / tick_ns).tolist() if tick_ns else [None] * len(TRUE_NS)
    assert abs(errors_ms(ticks)).max() < 5


def test_a_time_that_wraps_or_loses_a_digit_does_no_harm():
    ticks = TRUE_NS // 1000 % 7_000_000
    ticks[1000] //= 10
    assert abs(errors_ms(ticks.tolist())).max() < 5


def test_a_pause_leaves_no_lag():
    true_ns = TRUE_NS + (np.arange(len(TRUE_NS)) > 1000) * 3 * 10**9
    assert abs(errors_ms([None] * len(true_ns), true_ns)).max() < 20


@given(st.lists(st.tuples(st.lists(st.none() | st.floats(), min_size=1), st.integers(0, 10**9))))
def test_times_rise_and_keep_to_arrival_for_any_ticks(bursts):
    clock, now_ns, last_ns = SampleClock(), 10**12, 0
    for ticks, wait_ns in bursts:
        now_ns += wait_ns
        stamps_ns = clock.stamp(ticks, now_ns)
        assert (np.diff(stamps_ns, prepend=last_ns) > 0).all()
        assert (last_ns := stamps_ns[-1]) < now_ns + 10**6
