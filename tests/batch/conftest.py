import csv
import os
import shutil
import subprocess
import sys
import time
import uuid
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import pytest

from radar_drivers.awr1843 import default_profile
from radar_drivers.awr1843.emulator.encoding import encode_packet
from radar_stream.simulation import RadarModel, room_tour

PATIENCE_S = 120
MARK = "RADAR_STREAM_TEST_FAMILY"


class Family:
    """The processes that a test starts, and theirs, known by a mark in their environment."""

    def __init__(self, folder):
        self.folder, self.mark = folder, uuid.uuid4().hex
        self._started = []

    def start(self, *arguments, environment=(), **streams):
        process = subprocess.Popen(
            [sys.executable, "-m", *map(str, arguments)],
            cwd=self.folder,
            env=os.environ | {MARK: self.mark} | dict(environment),
            start_new_session=True,
            text=True,
            **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams,
        )
        self._started.append(process)
        return process

    def start_batch(self, *arguments, **options):
        return self.start("radar_stream", "batch", *arguments, "--out", "out", **options)

    def batch(self, *arguments, **options):
        return self.finish(self.start_batch(*arguments, **options))

    def finish(self, process):
        streams = process.communicate(timeout=PATIENCE_S)
        return subprocess.CompletedProcess(process.args, process.returncode, *streams)

    def table(self):
        with (self.folder / "out/batch.csv").open(newline="", encoding="utf-8") as file:
            return {row["capture"]: row for row in csv.DictReader(file)}

    def statuses(self):
        return {name: row["status"] for name, row in self.table().items()}

    def members(self):
        found = psutil.process_iter(["environ"])
        return [each for each in found if (each.info["environ"] or {}).get(MARK) == self.mark]

    def workers(self, reading=None):
        found = []
        for member in self.members():
            with suppress(psutil.Error):
                if "batch.pool" in member.cmdline()[-1] and (
                    reading is None or any(reading in file.path for file in member.open_files())
                ):
                    found.append(member)
        return found

    @staticmethod
    def wait_for(condition):
        deadline_s = time.monotonic() + PATIENCE_S
        while not (result := condition()):
            assert time.monotonic() < deadline_s, "the condition never came true"
            time.sleep(0.02)
        return result

    def end(self):
        for member in self.members():
            with suppress(psutil.Error):
                member.kill()
        for process in self._started:
            with process:
                process.kill()


@pytest.fixture
def family(tmp_path):
    family = Family(tmp_path)
    yield family
    family.end()


@pytest.fixture(scope="session")
def tour():
    return room_tour(RadarModel.from_profile(default_profile()), 3)


@pytest.fixture(scope="session")
def save_drive(tour):
    def save(folder, frames=12):
        rows = [
            (cloud.time_ns / 1e9, index, *point)
            for index, cloud in enumerate(tour.clouds[:frames])
            for point in cloud.points
        ]
        folder.mkdir(parents=True, exist_ok=True)
        np.savetxt(folder / "radar.csv", rows, "%.6f", ",", header="t,frame,x,y,z,doppler,snr")
        return folder

    return save


@pytest.fixture(scope="session")
def save_ti(tour):
    subframe = default_profile().subframes[0]

    def save(file, frames=10):
        file.parent.mkdir(parents=True, exist_ok=True)
        with file.open("wb") as opened:
            for number in range(1, frames + 1):
                points = tour.clouds[number % len(tour.clouds)].points
                cycles = number * 20_000_000 % 2**32
                opened.write(
                    encode_packet(
                        points, subframe, version=0x03060000, frame_number=number, cycles=cycles
                    )
                )
        return file

    return save


@pytest.fixture(scope="session")
def save_long(save_ti, tmp_path_factory):
    """A capture that takes so long that a test can always catch its worker reading it."""
    file = save_ti(tmp_path_factory.mktemp("long") / "long.dat", 3000)
    return lambda path: Path(shutil.copy(file, path))
