import pytest

import radar_stream
from radar_stream.service import playback

UNIX_S = 1_700_000_000


class Clock:
    """Stands in for `time`, and moves only when slept on."""

    def __init__(self):
        self.now_s = 0.0

    def monotonic(self):
        return self.now_s

    def monotonic_ns(self):
        return round(self.now_s * 1e9)

    def sleep(self, seconds):
        self.now_s += seconds
        assert self.now_s < 60, "playback hangs"


@pytest.mark.parametrize(
    ("stamps_s", "played_s"),
    [
        ([5, 6, 6, 9], [0, 1, 1, 4]),
        ([UNIX_S, 0, 0, UNIX_S + 3, UNIX_S + 4], [0, 0, 0, 3, 4]),
        ([50, 51, 7, 8, 9], [0, 1, 1, 2, 3]),
        ([0, UNIX_S, UNIX_S + 1], [0, 0, 1]),
        ([1, 999, 3, 4], [0, 10, 10, 11]),
    ],
    ids=["sound", "zero stamps", "clock set back", "clock set forward", "one leap"],
)
@pytest.mark.parametrize("speed", [1, 4])
def test_bad_stamps_never_stall_playback(tmp_path, monkeypatch, stamps_s, played_s, speed):
    monkeypatch.setattr(playback, "time", Clock())
    rows = "".join(f"{t},{frame},1,0,0,0\n" for frame, t in enumerate(stamps_s))
    (tmp_path / "radar.csv").write_text("t,frame,x,y,z,doppler\n" + rows)
    played = playback.Playback(radar_stream.open(tmp_path), speed, loop=False)
    frames = [cue.reading for cue in played.cues() if cue]
    assert [frame.stamp_ns / 1e9 * speed for frame in frames] == pytest.approx(played_s)
    assert [frame.cloud.time_ns // 10**9 for frame in frames] == stamps_s
