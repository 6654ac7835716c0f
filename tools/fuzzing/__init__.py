"""What `fuzz.py` searches: a module for each parser. None of them needs atheris."""

from collections.abc import Iterator
from random import Random
from typing import Protocol

from fuzzing import bgt60_wire, messages, profiles, ti_wire


class Target(Protocol):
    def seeds(self) -> Iterator[bytes]:
        """Valid inputs."""

    def mutated(self, data: bytes, chance: Random) -> bytes | None:
        """With one field changed, if there are fields. Blind changes seldom keep the syntax."""

    def check(self, data: bytes) -> None:
        """Whatever this raises is a finding."""


TARGETS: dict[str, Target] = {
    "ti-wire": ti_wire,
    "bgt60-wire": bgt60_wire,
    "profiles": profiles,
    "messages": messages,
}
