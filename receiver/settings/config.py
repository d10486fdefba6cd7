"""Settings as TOML: reading a file, and writing one that runs again."""

import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from receiver.errors import InputError
from receiver.settings import parsing
from receiver.settings.sensing import policy_name

_LARGEST_BYTES = 1 << 20
_ASSIGNMENT = re.compile(r"\s*([\w-]{1,60})\s*([=:])\s*(.{0,200}?)\s*(?:#.*)?")


def read_table(path: Path) -> dict[str, Any]:
    """The file's values by key, with _ for -."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            content = file.read(_LARGEST_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}; check --config") from None
    except UnicodeError:
        raise InputError(f"{path} is not valid TOML in UTF-8; save it as UTF-8") from None
    if len(content) > _LARGEST_BYTES:
        raise InputError(f"{path} is over 1 MB, too large for a settings file")
    try:
        table = tomllib.loads(content)
    # An integer of thousands of digits raises a plain ValueError.
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}{_mend(content, error)}") from None
    values = {key.replace("-", "_"): value for key, value in table.items()}
    if len(values) < len(table):
        raise InputError(f"{path} gives one setting twice, with - and with _; keep one")
    return values


def _mend(content: str, error: Exception) -> str:
    """The line that tomllib stopped at, as it was probably meant."""
    lines = content.split("\n")
    place = re.search(r"at line (\d+)", str(error))
    line = " ".join(lines[int(place[1]) - 1 if place else -1][:300].split())
    if not (typed := _ASSIGNMENT.fullmatch(line)) or not line.isprintable():
        return ""
    key, value = typed[1], typed[3].rstrip(",;").strip("\"'\u201c\u201d\u2018\u2019")
    if "overwrite" in str(error):
        return f"; {key} is given twice, keep one"
    if key.lower().startswith("mqtt") or "pass" in key.lower():
        # The value may hold a password.
        return f"; give {key} a value in quotes"
    if not value:
        return f"; give {key} a value, or remove it"
    if parsing.meant_switch(value):
        value = parsing.meant_switch(value) or ""
    elif value.startswith("["):
        return f"; check {key}"
    elif not re.fullmatch(r"-?\d+(\.\d+)?", value):
        value = f"'{value}'" if "\\" in value else f'"{value}"'
    return f"; did you mean {key} = {value}?"


def to_toml(values: Mapping[str, Any]) -> str:
    """TOML has no None, so a setting that is left to the source is left out."""
    import tomli_w

    table = {
        name.replace("_", "-"): policy_name(value) if callable(value) else value
        for name, value in values.items()
        if value is not None
    }
    text = tomli_w.dumps(table)
    try:
        text.encode()
    except UnicodeError:
        raise InputError("TOML cannot hold a file name that is not Unicode; rename it") from None
    return text
