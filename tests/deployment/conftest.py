import pytest

from tests.cli.conftest import cli

__all__ = ["cli"]


@pytest.fixture
def install(cli, tmp_path):
    """Into a scratch root, which is the test's own folder."""

    def call(*options, executable="/opt/radar-stream/bin/radar-stream"):
        return cli("install-service", "--root", tmp_path, "--executable", executable, *options)

    return call
