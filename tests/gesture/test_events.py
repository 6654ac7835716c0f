import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from radar_stream.gesture import GESTURES, Score, TrueGesture, score
from radar_stream.gesture.events import OPPOSITES, Referee
from radar_stream.gesture.model import Look

LABELS = ("none", *GESTURES)


def judged(*strokes, confidence=0.99, looks=4, range_m=0.3, jitter_s=0.0):
    """What the referee makes of a classifier that sees strokes of name, start and end.

    A fourth value is that stroke's own confidence.
    """
    referee, names = Referee(LABELS, OPPOSITES, (0.1, 0.6), 0.8), []
    for name, start_s, end_s, *own in strokes:
        sure = own[0] if own else confidence
        probabilities = np.zeros(len(LABELS), np.float32)
        probabilities[[0, LABELS.index(name)]] = 1 - sure, sure
        for count in range(looks):
            now_s, error_s = end_s + 0.09 * count, jitter_s * (-1) ** count
            look = Look(probabilities, now_s - start_s + error_s, now_s - end_s + error_s, range_m)
            names.append(referee.judge(look, now_s))
        referee.judge(None, end_s + 0.5)
    return [stroke.name for stroke in names if stroke]


@given(name=st.sampled_from(GESTURES), looks=st.integers(3, 8), jitter_s=st.floats(0, 0.09))
def test_a_gesture_is_reported_once(name, looks, jitter_s):
    assert judged((name, 1, 1.4), looks=looks, jitter_s=jitter_s) == [name]


@pytest.mark.parametrize(
    "doubt", [{"looks": 2}, {"confidence": 0.7}, {"range_m": 0.05}, {"range_m": 0.7}]
)
def test_a_doubtful_or_distant_stroke_is_not_reported(doubt):
    assert judged(("left", 1, 1.4), **doubt) == []


@pytest.mark.parametrize(
    ("second", "expected"),
    [
        (("right", 1.5, 1.9), ["left"]),
        (("right", 2.3, 3.6), ["left"]),
        (("right", 2.5, 2.9), ["left", "right"]),
        (("left", 2.0, 2.4), ["left", "left"]),
        (("away", 1.6, 2.0), ["left", "away"]),
    ],
)
def test_only_the_opposite_stroke_begun_within_a_second_is_a_return(second, expected):
    assert judged(("left", 1, 1.4), second) == expected


@pytest.mark.parametrize(("confidence", "expected"), [(0.75, []), (0.55, ["right"])])
def test_the_return_of_a_narrowly_missed_gesture_is_no_gesture(confidence, expected):
    assert judged(("left", 1, 1.4, confidence), ("right", 1.6, 2.0)) == expected


def test_a_doubtful_return_does_not_hide_the_next_gesture():
    strokes = ("left", 1, 1.3), ("right", 1.4, 1.8, 0.75), ("left", 1.9, 2.2)
    assert judged(*strokes) == ["left", "left"]


def test_a_return_does_not_hide_the_next_gesture():
    strokes = ("left", 1, 1.3), ("right", 1.4, 1.8), ("left", 1.9, 2.2)
    assert judged(*strokes) == ["left", "left"]


def test_late_wrong_and_repeated_events_are_false():
    truth = [TrueGesture("left", 10, 20), TrueGesture("away", 100, 110)]
    events = [(22, "left"), (25, "left"), (105, "towards"), (130, "away")]
    result = score(events, truth, 0.03)
    assert result == Score(found=1, missed=1, false=3)
    assert result.f1 == pytest.approx(1 / 3)
    assert (result + Score(found=1)).f1 == pytest.approx(0.5)
