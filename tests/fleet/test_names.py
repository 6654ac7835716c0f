import pytest

from radar_stream.messages import WireError
from radar_stream.service import names as naming
from radar_stream.service.names import HOLD_S, Names


@pytest.fixture
def lines():
    return []


@pytest.fixture
def names(lines):
    return Names(lines.append)


@pytest.fixture
def hear(names, make):
    def admits(upstream, run, now_s, **changes):
        names.forget_the_silent(now_s)
        return names.admits(upstream, make.status(run=run, **changes), now_s)

    return admits


def test_a_duplicate_is_left_out_and_reported_once(hear, names, lines):
    for second in range(10):
        assert (hear("a", "1", second), hear("b", "2", second)) == (True, False)
    assert names.duplicates() == [("radar", "b")]
    assert len(lines) == 1
    assert hear("a", "1", 13)
    assert not names.duplicates()


def test_a_restart_is_no_duplicate(hear, lines):
    assert all(hear("a", str(run), run / 10) for run in range(40))
    assert not lines


def test_two_runs_behind_one_upstream_are_not_interleaved(hear, names):
    assert hear("a", "1", 0)
    for second in range(10):
        assert (hear("a", "2", second), hear("a", "1", second)) == (True, False)
    assert names.duplicates() == [("radar", "a")]


def test_a_radar_may_move_to_another_host(hear, lines):
    assert hear("a", "1", 0, state="stopped")
    assert hear("b", "2", 0.1)
    assert [hear("c", "3", second) for second in (1, 2, 3.5)] == [False, False, True]
    assert all("now comes from" in line for line in lines)


def test_a_duplicate_does_not_get_the_name_while_its_holder_restarts(hear):
    assert [hear("a", "1", 0), hear("b", "2", 0), hear("a", "1", 1)] == [True, False, True]
    assert not any(hear("b", "2", second) for second in range(1, 30))
    assert hear("a", "3", 30)
    taken = [second for second in range(30, 100) if hear("b", "2", second)]
    assert taken[0] == 30 + HOLD_S


def test_one_upstream_cannot_use_up_the_names(hear, monkeypatch):
    monkeypatch.setattr(naming, "MAX_NAMES", 2)
    assert all(hear("a", "1", 0, sensor=name) for name in "xy")
    with pytest.raises(WireError, match="at most 2"):
        hear("a", "1", 0, sensor="z")
    assert hear("b", "2", 0, sensor="z")
    assert hear("a", "1", HOLD_S, sensor="w")
