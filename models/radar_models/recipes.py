"""Recipes: the TOML files that hold every setting needed to rebuild a model."""

from pathlib import Path
from typing import TypeVar

import msgspec

from radar_drivers.errors import InputError
from radar_stream.documents import load_toml

Recipe = TypeVar("Recipe")

# In a wheel the recipes lie inside the package, and in a checkout beside it.
_HERE = Path(__file__).parent
FOLDER = (
    _HERE / "shipped_recipes" if (_HERE / "shipped_recipes").is_dir() else _HERE.parent / "recipes"
)


class Section(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A table of a recipe. A mistyped key is an error."""


def load_recipe(name_or_path: str, kind: type[Recipe]) -> Recipe:
    """Reads a file, or a recipe that comes with the package, named without its `.toml`."""
    shipped = {path.stem: path for path in sorted(FOLDER.glob("*.toml"))}
    path = shipped.get(name_or_path, Path(name_or_path))
    if not path.exists():
        raise InputError(f"there is no recipe {path}: give a file or one of: {', '.join(shipped)}")
    return load_toml(path, kind, "recipe")
