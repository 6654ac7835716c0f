import os
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from radar_drivers.errors import InputError
from radar_stream.service import endpoints
from radar_stream.service.endpoints import EndpointInUseError
from radar_stream.service.publisher import open_publisher


@pytest.mark.parametrize(("folder_mode", "socket_mode"), [(0o755, 0o600), (0o2750, 0o660)])
def test_a_socket_is_private_unless_its_folder_is_shared(serve, folder, folder_mode, socket_mode):
    folder.chmod(folder_mode)
    umask = os.umask(0)
    try:
        serve(f"ipc://{folder}/a")
    finally:
        os.umask(umask)
    assert (folder / "a").stat().st_mode & 0o777 == socket_mode


def test_a_folder_in_which_anyone_can_replace_it_is_refused(serve, folder):
    folder.chmod(0o777)
    with pytest.raises(InputError, match="private folder"):
        serve(f"ipc://{folder}/a")


def test_a_path_that_is_too_long_is_named(serve, folder):
    with pytest.raises(InputError, match=r"at most 10\d bytes"):
        serve(f"ipc://{folder}/{'a' * 110}")


def test_of_two_services_that_find_a_dead_socket_one_wins(folder, monkeypatch):
    with socket.socket(socket.AF_UNIX) as dead:
        dead.bind(str(folder / "a"))
    both_have_probed, both_have_tried = threading.Barrier(2), threading.Barrier(2)
    unlink = endpoints.Path.unlink

    def hesitate(path, **options):
        """Were there no lock, the second would now delete the first's new socket."""
        try:
            if both_have_probed.wait(0.3):
                threading.Event().wait(0.1)
        except threading.BrokenBarrierError:
            pass
        unlink(path, **options)

    def try_to_serve(_):
        with ExitStack() as cleanup:
            cleanup.push(lambda kind, *_: kind is EndpointInUseError)
            try:
                return bool(cleanup.enter_context(open_publisher(f"ipc://{folder}/a")))
            finally:
                both_have_tried.wait(60)
        return False

    monkeypatch.setattr(endpoints.Path, "unlink", hesitate)
    with ThreadPoolExecutor(2) as pool:
        assert sorted(pool.map(try_to_serve, range(2))) == [False, True]
    assert not list(folder.iterdir())


def test_leaving_spares_a_successors_socket(serve, folder):
    with open_publisher(f"ipc://{folder}/a"):
        (folder / "a").unlink()
        serve(f"ipc://{folder}/a")
    assert (folder / "a").is_socket()
