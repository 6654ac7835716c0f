import sys
from types import SimpleNamespace

import pytest

from radar_drivers.awr1843 import resetting
from radar_drivers.errors import DeviceError


def test_resets_grow_rarer_until_one_brings_frames(monkeypatch):
    clock, times_s = SimpleNamespace(now_s=0), []
    monkeypatch.setattr(resetting, "time", SimpleNamespace(monotonic=lambda: clock.now_s))
    monkeypatch.setattr(resetting, "reset_board", lambda *_: times_s.append(clock.now_s))
    resetter = resetting.Resetter()
    for clock.now_s in range(1010):
        resetter.reset(None)
        if clock.now_s >= 1000:
            resetter.note_frames()
    assert times_s == [0, 5, 15, 35, 75, 155, 315, 615, 915, 1001, 1006]


@pytest.mark.parametrize("command", [["no-such-program"], [sys.executable, "-c", "exit(3)"]])
def test_a_command_that_fails_is_named_and_not_repeated_at_once(command):
    resetter = resetting.Resetter(command)
    with pytest.raises(DeviceError, match="the reset command failed"):
        resetter.reset(None)
    assert not resetter.reset(None)
