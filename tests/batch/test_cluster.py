"""A real Dask scheduler and two workers, all on loopback."""

import json
import signal
import socket
import subprocess
import sys
from contextlib import suppress

import pytest

from radar_drivers.errors import InputError, RadarError
from radar_stream.batch import cluster

pytest.importorskip("distributed", reason="needs the cluster extra")

QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


def start_cluster(family):
    file, scratch = family.folder / ".scheduler.json", family.folder / ".dask"
    options = {"environment": {"DASK_TEMPORARY_DIRECTORY": str(scratch)}} | QUIET
    shared = (*LOOPBACK, "--scheduler-file", file)
    scheduler = family.start("distributed.cli.dask_scheduler", *shared, "--port", 0, **options)
    worker = ("distributed.cli.dask_worker", *shared, "--nthreads", 1, "--no-nanny")
    workers = [family.start(*worker, **options) for _ in range(2)]

    def address():
        with suppress(OSError, ValueError):
            return json.loads(file.read_text())["address"]

    return family.wait_for(address), scheduler, workers


def test_a_cluster_outlives_a_bad_file_a_killed_client_and_a_killed_worker(
    family, save_drive, save_ti, save_long, monkeypatch
):
    address, scheduler, workers = start_cluster(family)
    options = ("--odometry", "doppler", "--scheduler", address)
    save_long(family.folder / "long.dat")
    save_drive(family.folder / "drive")
    (family.folder / "bad.dat").touch()

    monkeypatch.setattr(cluster, "program", lambda: "another")
    with cluster.Cluster(address) as executor:
        assert "install the same everywhere" in str(executor.submit(int).exception(120))

    # While one worker is held up, the other does the rest. Then the client dies.
    batch = family.start_batch(".", *options)
    [held] = family.wait_for(lambda: family.workers(reading="long.dat"))
    held.suspend()
    family.wait_for(lambda: (family.folder / "out/drive").exists())
    batch.kill()
    family.wait_for(lambda: not family.workers())

    # A Dask worker dies with a capture in its hands, and the other takes over.
    batch = family.start_batch(".", *options)
    [held] = family.wait_for(lambda: family.workers(reading="long.dat"))
    held.suspend()
    save_ti(family.folder / "long.dat")
    [owner] = [worker for worker in workers if worker.pid == held.ppid()]
    owner.kill()
    held.kill()
    result = family.finish(batch)
    assert result.returncode == 2, result.stderr
    assert family.statuses() == {"bad.dat": "failed", "drive": "skipped", "long.dat": "done"}
    assert len((family.folder / "out/long/trajectory.tum").read_text().splitlines()) == 10

    # Local processes take the cluster's results for finished.
    assert family.batch("drive", "long.dat", *options[:2]).returncode == 0
    assert set(family.statuses().values()) == {"skipped"}

    save_long(family.folder / "long.dat")
    batch = family.start_batch("long.dat", *options)
    family.wait_for(lambda: family.workers(reading="long.dat"))[0].suspend()
    scheduler.send_signal(signal.SIGKILL)
    result = family.finish(batch)
    assert result.returncode == 1
    assert result.stderr.count("\n") == 1, result.stderr
    assert "the scheduler went away" in result.stderr
    family.wait_for(lambda: not family.workers())


def test_an_absent_scheduler_is_named(monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_TIMEOUT_S", 0.3)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        with pytest.raises(RadarError, match="no Dask scheduler answers"):
            cluster.Cluster(f"tcp://127.0.0.1:{ours.getsockname()[1]}")


@pytest.mark.parametrize("address", ["", "pigeon://127.0.0.1:1"])
def test_a_wrong_address_is_refused(address):
    with pytest.raises(InputError, match="address"):
        cluster.Cluster(address)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(InputError, match=r"pip install '\.\[cluster\]'"):
        cluster.Cluster("unused")
