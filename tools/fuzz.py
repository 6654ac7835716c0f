"""Fuzzes the parsers of outside data with atheris, which is in no extra: `pip install atheris`.

    python tools/fuzz.py /tmp/fuzz                      # each target for 10 minutes of CPU time
    python tools/fuzz.py /tmp/fuzz messages --cpu-s 60

A finding is an error that is not the parser's documented one, a warning, a broken invariant, or an
input that takes over 2 s or 256 MB. The first input of each kind is kept in FOLDER/findings, the
search goes on, and the exit status is 1. A later run carries on from the corpus in FOLDER. Linux.
"""

import argparse
import os
import random
import re
import signal
import subprocess
import sys
import time
import traceback
import warnings
from collections.abc import Callable
from pathlib import Path

from radar_stream.settings import PROCESS_ENVIRONMENT

NAMES = ("ti-wire", "bgt60-wire", "profiles", "messages")
MAX_INPUT_BYTES = 16384
MAX_INPUT_CPU_S = 2
MAX_INPUT_MEMORY_BYTES = 256 << 20
_STATUS = re.compile(r"^#\d+\s.*cov: (\d+)", re.MULTILINE)


class Judge:
    """Runs one input after another, until the CPU time is spent."""

    def __init__(self, check: Callable[[bytes], None], findings: Path, cpu_s: float) -> None:
        self._check = check
        self._findings = findings
        self._end_s = time.process_time() + cpu_s
        self._seen: set[str] = set()

    def __call__(self, data: bytes) -> None:
        if sys.platform == "linux":
            try:
                try:
                    signal.setitimer(signal.ITIMER_PROF, MAX_INPUT_CPU_S)
                    self._check(data)
                finally:
                    signal.setitimer(signal.ITIMER_PROF, 0)
            except Exception as error:
                self._keep(data, error)
            if time.process_time() > self._end_s:
                os.kill(os.getpid(), signal.SIGUSR1)  # libFuzzer's own limit is on wall time.

    def _keep(self, data: bytes, error: Exception) -> None:
        place = traceback.extract_tb(error.__traceback__)[-1]
        kind = f"{type(error).__name__}-{Path(place.filename).stem}-{place.lineno}"
        if kind not in self._seen:
            self._seen.add(kind)
            Path(f"{self._findings}-{kind}").write_bytes(data)
            print(f"Finding: {kind}", *traceback.format_exception(error), file=sys.stderr)


def _set_limits() -> None:
    """They go by CPU time and address space, so that a busy machine gives the same findings."""
    if sys.platform == "linux":
        import resource

        def too_slow(*_: object) -> None:
            raise TimeoutError(f"one input took over {MAX_INPUT_CPU_S} s")

        signal.signal(signal.SIGPROF, too_slow)
        used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + MAX_INPUT_MEMORY_BYTES,) * 2)
    warnings.simplefilter("error")


def search(name: str, folder: Path, cpu_s: float) -> None:
    """libFuzzer ends the process."""
    import atheris

    with atheris.instrument_imports(include=["radar_drivers", "radar_stream"]):
        from fuzzing import TARGETS
    target = TARGETS[name]
    corpus = folder / name
    corpus.mkdir(exist_ok=True)
    for index, seed in enumerate(target.seeds()):
        (corpus / f"seed-{index}").write_bytes(seed)

    def mutate(data: bytes, max_bytes: int, seed: int) -> bytes:
        chance = random.Random(seed)
        changed = target.mutated(data, chance) if chance.random() < 0.5 else None
        return bytes(changed or atheris.Mutate(data, max_bytes))[:max_bytes]

    findings = folder / "findings" / name
    options = [f"-max_len={MAX_INPUT_BYTES}", f"-artifact_prefix={findings}-", "-timeout=300"]
    options += ["-print_final_stats=1", "-rss_limit_mb=0"]
    judge = Judge(target.check, findings, cpu_s)
    atheris.Setup([sys.argv[0], str(corpus), *options], judge, custom_mutator=mutate)
    _set_limits()
    atheris.Fuzz()


def run(name: str, folder: Path, cpu_s: float) -> bool:
    """Search in a process of its own, and say whether all was well."""
    log = folder / f"{name}.log"
    with log.open("w") as file:
        command = [sys.executable, __file__, str(folder), name, f"--cpu-s={cpu_s}", "--here"]
        status = subprocess.call(command, stdout=file, stderr=file)
    text = log.read_text(errors="replace")
    inputs = re.search(r"number_of_executed_units: (\d+)", text)
    if status or not inputs:
        print(f"{name}: ended with status {status}; see {log}", flush=True)
        return False
    edges, findings = _STATUS.findall(text), text.count("Finding: ")
    print(
        f"{name}: {int(inputs[1]):,} inputs in {cpu_s:g} s of CPU time, "
        f"{edges[-1]} edges ({edges[0]} at the start), {findings} findings; see {log}",
        flush=True,
    )
    return not findings


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", metavar="target", help=", ".join(NAMES))
    parser.add_argument("--cpu-s", type=float, default=600)
    parser.add_argument("--here", action="store_true", help=argparse.SUPPRESS)
    given = parser.parse_args()
    if unknown := set(given.names) - set(NAMES):
        parser.error(f"unknown target {', '.join(unknown)}: choose from {', '.join(NAMES)}")
    os.environ.update(PROCESS_ENVIRONMENT)
    (given.folder / "findings").mkdir(parents=True, exist_ok=True)
    if given.here:
        search(given.names[0], given.folder, given.cpu_s)
    results = [run(name, given.folder, given.cpu_s) for name in given.names or NAMES]
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
