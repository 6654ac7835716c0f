import json
from contextlib import suppress

import msgpack
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from radar_drivers.errors import InputError
from radar_stream import messages
from radar_stream.messages import (
    Points,
    RangeDopplerMaps,
    Sequencer,
    WireError,
    decode,
    encode,
    topic,
)

NAMES = st.text(min_size=1, max_size=64).filter(lambda name: name.isprintable() and "/" not in name)


def points_message(points, sensor="radar"):
    header = {"sensor": sensor, "source": "live", "stamp_ns": 1, "frame": 0, "received_ns": 2}
    return Points(**header, points=points, static=np.ones(len(points), np.float32))


def test_plain_msgpack_reads_a_pose(make_pose):
    name, payload = encode(make_pose(sensor="front"))
    fields = msgpack.unpackb(payload)
    assert name == b"pose/front/"
    assert fields.keys() == {
        *("kind", "v", "sensor", "source", "run", "seq", "stamp_ns", "frame", "received_ns"),
        *("position_m", "orientation_xyzw", "velocity_mps", "angular_velocity_radps"),
        *("pose_covariance", "twist_covariance", "quality", "epoch", "used_imu"),
    }
    assert fields["pose_covariance"] == np.eye(6).tolist()
    assert json.loads(messages.to_json(make_pose(sensor="front"))) == fields


@given(arrays(np.float32, st.tuples(st.integers(0, 40), st.just(5))), NAMES)
def test_arrays_and_names_survive_the_wire(points, name):
    parts = encode(points_message(np.asfortranarray(points), messages.check_sensor_name(name)))
    packed = msgpack.unpackb(parts[1])["points"]
    plain = np.frombuffer(packed["data"], packed["dtype"]).reshape(packed["shape"])
    np.testing.assert_array_equal(plain, points)
    np.testing.assert_array_equal(decode(parts).points, points)
    assert decode(parts).sensor == name


@given(arrays(np.complex64, (2, 3, 4), elements=st.complex_numbers(max_magnitude=1e4, width=64)))
def test_complex_maps_survive_the_wire_and_become_pairs_in_json(maps):
    header = {"sensor": "radar", "source": "live", "stamp_ns": 1, "frame": 0, "received_ns": 2}
    axes = {"antennas": (1, 3), "range_m": np.arange(3.0), "doppler_mps": np.arange(4.0)}
    message = RangeDopplerMaps(**header, **axes, maps=maps)
    assert encode(message)[0] == b"range_doppler/radar/"
    np.testing.assert_array_equal(decode(encode(message)).maps, maps)
    fields = json.loads(messages.to_json(message))
    assert fields["kind"] == "range_doppler"
    np.testing.assert_array_equal(np.array(fields["maps"]) @ [1, 1j], maps)


@given(NAMES, NAMES)
def test_a_subscription_matches_one_sensor_only(name, suffix):
    assert not topic("pose", name + suffix).startswith(topic("pose", name))


@pytest.mark.parametrize("name", ["", "a/b", "x" * 65, "line\nbreak", "\x1b[31m", "\udcff"])
def test_names_that_cannot_stand_in_a_topic_are_refused(name):
    with pytest.raises(InputError, match="cannot name a sensor"):
        messages.check_sensor_name(name)


@pytest.mark.parametrize(
    "change",
    [{"v": 2}, {"position_m": [0, 0]}, {"seq": -1}, {"sensor": "other"}, {"kind": "status"}],
)
def test_a_wrong_field_is_refused(make_pose, change):
    name, payload = encode(make_pose())
    with pytest.raises(WireError):
        decode([name, msgpack.packb(msgpack.unpackb(payload) | change)])


@pytest.mark.parametrize(
    "change",
    [{"dtype": "O"}, {"shape": [10**12, 5]}, {"shape": [5, 2]}, {"shape": [-1, 5]}, {"data": b"x"}],
)
def test_a_wrong_array_is_refused(change):
    name, payload = encode(points_message(np.zeros((2, 5), np.float32)))
    fields = msgpack.unpackb(payload)
    fields["points"] |= change
    with pytest.raises(WireError):
        decode([name, msgpack.packb(fields)])


def test_fields_from_a_later_release_are_ignored(make_pose):
    name, payload = encode(make_pose())
    assert decode([name, msgpack.packb(msgpack.unpackb(payload) | {"new": 1})]) == make_pose()


@given(st.integers(0, 200), st.binary(max_size=8), st.integers(0, 8))
def test_damage_gives_a_valid_message_or_a_wire_error(start, patch, length):
    name, payload = encode(points_message(np.zeros((2, 5), np.float32)))
    with suppress(WireError):
        message = decode([name, payload[:start] + patch + payload[start + length :]])
        assert message.points.shape == (2, 5)


def test_each_topic_is_numbered_apart(make_pose):
    sequencer = Sequencer()
    numbered = [sequencer.number(make_pose(sensor=name)) for name in "aaba"]
    assert [pose.seq for pose in numbered] == [0, 1, 0, 2]
    assert {pose.run for pose in numbered} == {sequencer.run} != {Sequencer().run}
