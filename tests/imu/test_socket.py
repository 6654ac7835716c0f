from contextlib import closing, suppress

import msgpack
import numpy as np
import pytest
import zmq
from hypothesis import given
from hypothesis import strategies as st

from radar_drivers.errors import InputError
from radar_stream.messages import Imu, encode
from radar_stream.service import imu_socket
from radar_stream.service.imu_socket import MAX_MESSAGE_BYTES, SocketImu, decode_samples

SAMPLE = {"acceleration_mps2": [0, 0, 9.8], "angular_velocity_radps": [0, 0, 0.5]}
UNIX_NS = 1_700_000_000 * 10**9


def decoded(**changes):
    return decode_samples([b"imu/a/", msgpack.packb(SAMPLE | changes)], 5000, UNIX_NS)


@pytest.fixture
def publisher():
    with zmq.Context() as context, context.socket(zmq.PUB) as socket:
        socket.linger = 0
        socket.bind("tcp://127.0.0.1:*")
        yield socket


def test_unix_stamps_move_to_the_monotonic_clock():
    assert decoded(stamp_ns=UNIX_NS - 1000).time_ns.tolist() == [4000]
    assert decoded().time_ns.tolist() == [5000]
    assert decoded().readings.tolist() == [[0, 0, 9.8, 0, 0, 0.5]]


def test_batches_may_be_lists_or_the_services_own_messages():
    lists = {name: [row, row] for name, row in SAMPLE.items()} | {"age_s": [1e-6, 0]}
    arrays = {name: np.array(values, float) for name, values in lists.items()}
    own = encode(Imu(sensor="a", source="live", stamp_ns=UNIX_NS, **arrays))
    for arrival in (decoded(**lists), decode_samples(list(own), 5000, UNIX_NS)):
        assert arrival.time_ns.tolist() == [4000, 5000]
        assert arrival.readings[:, 5].tolist() == [0.5, 0.5]


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"acceleration_mps2": [0, 0]}, "3 numbers"),
        ({"age_s": float("nan")}, "aged in seconds"),
        ({"stamp_ns": 1.5}, "stamp_ns"),
        ({"v": 2}, r"\$\.v"),
        ({name: [row] * 1001 for name, row in SAMPLE.items()} | {"age_s": [0] * 1001}, "1000"),
    ],
)
def test_invalid_messages_are_named(changes, words):
    with pytest.raises(ValueError, match=words):
        decoded(**changes)


@given(
    st.sampled_from([*SAMPLE, "age_s", "stamp_ns"]),
    st.recursive(
        st.floats() | st.integers(-(2**63), 2**64 - 1) | st.binary() | st.sampled_from(["<f8"]),
        lambda inner: (
            st.lists(inner, max_size=3)
            | st.fixed_dictionaries({"dtype": inner, "shape": inner, "data": inner})
        ),
    ),
)
def test_any_field_gives_a_sample_or_a_value_error(name, value):
    with suppress(ValueError):
        assert decoded(**{name: value}).readings.shape == (1, 6)


@pytest.mark.parametrize("endpoint", ["tcp://127.0.0.1:*", "tcp://*:5557", "tcp://5557", "ipc://"])
def test_only_this_machines_endpoints_are_taken(endpoint):
    with pytest.raises(InputError):
        SocketImu(endpoint)


def test_it_survives_bad_and_oversized_messages(publisher, until):
    def send(payload):
        return lambda: publisher.send_multipart([b"imu/a/", payload])

    with closing(SocketImu(publisher.last_endpoint.decode())) as imu:
        assert "invalid" in until(lambda: imu.read().complaint, send(b"\xc1"))
        send(bytes(2 * MAX_MESSAGE_BYTES))()
        until(lambda: "128 KiB" in (imu.read().complaint or ""))
        assert until(lambda: imu.read().readings.tolist(), send(msgpack.packb(SAMPLE)))[0][5] == 0.5


def test_it_follows_one_name_until_that_is_silent(publisher, until, monkeypatch):
    def send(name):
        return lambda: publisher.send_multipart([name, msgpack.packb(SAMPLE)])

    with closing(SocketImu(publisher.last_endpoint.decode())) as imu:
        monkeypatch.setattr(imu_socket, "_FOLLOW_S", 0.5)
        until(lambda: len(imu.read().readings), send(b"imu/a/"))
        until(lambda: imu.read().skipped, lambda: (send(b"imu/a/")(), send(b"imu/b/")()))
        until(lambda: (got := imu.read()).skipped == 0 < len(got.readings), send(b"imu/b/"))
