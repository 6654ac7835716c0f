"""Outside text, as it can stand in a message."""

_MAX_CHARACTERS = 40


def excerpt(value: object) -> str:
    """Short, and with nothing that would steer a terminal."""
    text = str(value)
    shown = "".join(c if c.isprintable() else "?" for c in text[:_MAX_CHARACTERS])
    return f"{shown}..." if len(text) > _MAX_CHARACTERS else shown
