"""How the command's messages spell an argument: as the flag that the user would type."""

import shlex
from typing import Any

_SHORT = {"k": "-k", "output": "-o", "folder": "-o"}


def as_flag(name: str, value: Any) -> str:
    """`--image-shape 28x28`, `--scale` for True, `--no-scale` for False, or just the flag."""
    dashed = name.replace("_", "-")
    flag = _SHORT.get(name, f"--{dashed}")
    if value is None or value is True:
        return flag
    if value is False:
        return f"--no-{dashed}"
    text = ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
    return f"{flag} {shlex.quote(text)}"
