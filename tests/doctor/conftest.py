from tests.cli.conftest import cli, settings_folder, start, wait_for

__all__ = ["cli", "settings_folder", "start", "wait_for"]
