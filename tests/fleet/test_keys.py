import os
import subprocess
import sys
from contextlib import suppress

import pytest
import zmq
import zmq.auth
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from radar_drivers.errors import InputError
from radar_stream import keys as key_files
from radar_stream.client import Subscriber
from radar_stream.keys import AllowList, make_keys, read_key_pair, read_public_key
from radar_stream.link import Target
from radar_stream.messages import Pose
from radar_stream.service.access import check_access
from radar_stream.settings import AccessSettings

OUTSIDE = ["0.0.0.0", "[::]", "192.0.2.1", "eth0", "127.0.0.1.invalid"]


@pytest.fixture
def guarded(serve, keys, monkeypatch):
    monkeypatch.setattr(key_files, "REREAD_AFTER_S", 0.05)
    return serve(key=keys / "robot.key_secret", allow=keys / "allowed")


def credentials(keys, name, server="robot"):
    return {"key": keys / f"{name}.key_secret", "server_key": keys / f"{server}.key"}


def take(client):
    with suppress(TimeoutError):
        return client.receive(0)


def test_keygen_writes_a_private_pair_once(tmp_path):
    command = [sys.executable, "-m", "radar_stream", "keygen", tmp_path / "new/robot.1"]
    assert subprocess.run(command, umask=0, capture_output=True).returncode == 0
    secret = tmp_path / "new/robot.1.key_secret"
    pair = read_key_pair(secret)
    assert secret.stat().st_mode & 0o777 == 0o600
    assert zmq.auth.load_certificate(tmp_path / "new/robot.1.key") == (pair.public, None)
    assert pair.secret.decode() not in repr(pair)
    assert subprocess.run(command, capture_output=True).returncode == 2
    assert read_key_pair(secret) == pair


@pytest.mark.parametrize("name", ["a.key", "a.key_secret"])
def test_keygen_leaves_no_half_pair_and_follows_no_link(tmp_path, name):
    (tmp_path / name).symlink_to(tmp_path / "elsewhere")
    with pytest.raises(InputError, match="exists"):
        make_keys(tmp_path / "a")
    assert os.listdir(tmp_path) == [name]  # noqa: PTH208


def test_zeromqs_own_certificates_are_read(tmp_path):
    zmq.auth.create_certificates(tmp_path, "a")
    (tmp_path / "a.key_secret").chmod(0o400)
    assert read_key_pair(tmp_path / "a.key_secret").public == read_public_key(tmp_path / "a.key")


@pytest.mark.parametrize("mode", [0o640, 0o604, 0o620])
def test_a_secret_that_others_can_reach_is_refused(keys, mode):
    (keys / "robot.key_secret").chmod(mode)
    with pytest.raises(InputError, match="chmod 600"):
        read_key_pair(keys / "robot.key_secret")


def test_the_wrong_file_is_named(keys):
    os.mkfifo(keys / "pipe")
    for read, name, words in [
        (read_key_pair, "robot.key", "no secret key"),
        (read_public_key, "robot.key_secret", "share only"),
        (read_public_key, "absent.key", "cannot read"),
        (read_public_key, "pipe", "not a key file"),
        (AllowList, "absent", "cannot list"),
    ]:
        with pytest.raises(InputError, match=words):
            read(keys / name)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.binary(max_size=50) | st.text("#0aZ ", min_size=40, max_size=40).map(str.encode))
def test_any_file_gives_a_usable_key_or_an_input_error(tmp_path, text):
    for start in (b"public-key", b"public-key = "):
        (tmp_path / "a.key").write_bytes(start + text)
        with suppress(InputError):
            assert len(zmq.curve_public(read_public_key(tmp_path / "a.key"))) == 40


@pytest.mark.parametrize("name", ["allowed", "allowed/laptop.key"])
def test_an_allow_list_that_anyone_can_add_to_is_refused(keys, name):
    (keys / name).chmod(0o777)
    with pytest.raises(InputError, match="any user"):
        AllowList(keys / "allowed")


def test_a_running_allow_list_outlives_bad_files_and_fails_closed(keys, monkeypatch, caplog):
    monkeypatch.setattr(key_files, "REREAD_AFTER_S", 0)
    allowed, laptop = AllowList(keys / "allowed"), read_public_key(keys / "laptop.key")
    (keys / "allowed/half.key").write_text("curve\n  public-")
    assert [laptop in allowed, laptop in allowed] == [True, True]
    assert caplog.text.count("half.key") == 1
    (keys / "allowed").rename(keys / "gone")
    assert laptop not in allowed


@pytest.mark.parametrize("host", OUTSIDE)
def test_other_addresses_need_keys_or_insecure(host, keys):
    """Only the rules are asked, so no socket is opened."""
    endpoint = f"tcp://{host}:5556"
    with pytest.raises(InputError, match="not encrypted"):
        check_access(endpoint, AccessSettings())
    with pytest.raises(InputError, match="not encrypted"):
        Target.checked(endpoint, None, None, insecure=False)
    check_access(endpoint, AccessSettings(insecure=True))
    check_access(endpoint, AccessSettings(key=keys / "robot.key_secret", allow=keys))
    assert Target.checked(endpoint, None, None, insecure=True).endpoint == endpoint


def test_half_of_the_settings_is_refused(serve, keys):
    key, allow = keys / "robot.key_secret", keys / "allowed"
    for access, words in [
        ({"key": key}, "admit anyone"),
        ({"allow": allow}, "needs --key"),
        ({"key": key, "allow": allow, "insecure": True}, "leave it out"),
    ]:
        with pytest.raises(InputError, match=words):
            serve(**access)
    with pytest.raises(InputError, match="service's public key"):
        Subscriber(Pose, endpoint=serve().endpoint, key=key)


def test_plain_pyzmq_reads_with_the_key_files(guarded, keys, plain, make, until):
    public, secret = zmq.auth.load_certificate(keys / "laptop.key_secret")
    server, _ = zmq.auth.load_certificate(keys / "robot.key")
    options = {"curve_publickey": public, "curve_secretkey": secret, "curve_serverkey": server}
    peer = plain(guarded.endpoint, b"pose/", **options)
    until(lambda: guarded.prefixes, guarded.read_subscription)
    guarded.publish(make.pose(), 0)
    assert peer.recv() == b"pose/radar/"
    assert guarded.rejected == 0


@pytest.mark.parametrize(
    ("names", "words"),
    [(("stranger",), "refuses this key"), (("laptop", "hub"), "server key"), ((), "may need keys")],
)
def test_a_client_without_the_right_keys_gets_nothing(guarded, keys, make, until, names, words):
    options = credentials(keys, *names) if names else {}
    with Subscriber(Pose, endpoint=guarded.endpoint, **options) as client:

        def offer():
            guarded.read_subscription()
            guarded.publish(make.pose(), 0)
            assert take(client) is None

        until(lambda: guarded.rejected and words in (client.problem or ""), offer)
    assert not guarded.prefixes


def test_asking_is_enough_to_learn_of_a_refusal(guarded, keys, until):
    with Subscriber(Pose, endpoint=guarded.endpoint, **credentials(keys, "stranger")) as client:
        until(lambda: "refuses" in (client.problem or ""))


def test_keys_come_and_go_without_a_restart(guarded, keys, make, until, join):
    laptop = join(guarded, Pose, **credentials(keys, "laptop"))
    with Subscriber(Pose, endpoint=guarded.endpoint, **credentials(keys, "stranger")) as guest:

        def publish():
            guarded.read_subscription()
            sent = guarded.publish(make.pose(), 0)
            assert laptop.receive(60) == sent

        until(lambda: not take(guest) and guest.problem, publish)
        (keys / "stranger.key").rename(keys / "allowed/stranger.key")
        until(lambda: take(guest), publish)
        assert guest.problem is None
        (keys / "allowed/stranger.key").unlink()
        until(lambda: not take(guest) and "refuses" in (guest.problem or ""), publish)
