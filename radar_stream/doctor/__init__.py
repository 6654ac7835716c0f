"""Finds out why a radar shows nothing. See docs/troubleshooting.md.

It starts boards and loads models with the code that `run` uses, and passes on what that says. So
the two cannot come to give different words for one cause.
"""

import platform
import re
from collections.abc import Iterable, Iterator
from importlib import metadata

from radar_stream.doctor.findings import Finding
from radar_stream.doctor.rivals import find_rivals
from radar_stream.doctor.survey import Patient
from radar_stream.doctor.trial import try_radar
from radar_stream.runtimes import installed_runtimes, runtime_clash
from radar_stream.stages import Models

__all__ = ["Finding", "examine"]


def examine(patients: Iterable[Patient]) -> Iterator[Finding]:
    """The installation, and then one radar after another, as each finding is made."""
    clash = runtime_clash()
    versions = [
        f"radar-stream {metadata.version('radar-stream')}",
        f"Python {platform.python_version()}",
        *installed_runtimes(),
    ]
    yield Finding("problem" if clash else "ok", "installation", clash or ", ".join(versions))
    models = Models()
    for patient in patients:
        yield from (each for each in _examine_radar(patient, models) if each.text != clash)


def _examine_radar(patient: Patient, models: Models) -> Iterator[Finding]:
    for level, text in try_radar(patient.radar, models):
        yield Finding(level, patient.title, text)
        if level != "ok":
            blamed = [port for port in patient.ports if re.search(rf"{re.escape(port)}\b", text)]
            yield from (Finding("warning", patient.title, rival) for rival in find_rivals(blamed))
