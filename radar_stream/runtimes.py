"""What can be wrong with ONNX Runtime's installation, found without loading it."""

from contextlib import suppress
from importlib import metadata

_PACKAGES = ("onnxruntime", "onnxruntime-gpu")
REINSTALL = f"Run `pip uninstall -y {' '.join(_PACKAGES)}`, and install radar-stream again."


def installed_runtimes() -> list[str]:
    found = []
    for name in _PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            found.append(f"{name} {metadata.version(name)}")
    return found


def runtime_clash() -> str | None:
    """Both unpack into one folder, so removing only one of them breaks the other."""
    if len(found := installed_runtimes()) < 2:
        return None
    return (
        f"Both {' and '.join(found)} are installed. They overwrite each other's files, "
        f"which can turn CUDA off.\n{REINSTALL}"
    )
