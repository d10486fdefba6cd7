"""Writes the report: a page, or its table of channels."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from markupsafe import escape

from receiver.dashboard.pages import render
from receiver.errors import InputError
from receiver.report.basis import Request
from receiver.report.finding import TABLE_MARK
from receiver.report.reading import read
from receiver.report.runs import without_folders
from receiver.report.table import channel_table
from receiver.report.view import band_view, numbers
from receiver.saving import saving

_PAGE_MARK = b"mabcss report</title>"


def write_report(
    paths: Path | Sequence[Path],
    out: Path | None,
    request: Request | None = None,
    options: Mapping[str, Any] | None = None,
) -> Path:
    paths = [paths] if isinstance(paths, Path) else paths
    name = paths[0].name + f" and {len(paths) - 1} more" * (len(paths) > 1)
    out = _checked(paths[0] if len(paths) == 1 else Path("report"), name, out)
    if out.suffix.lower() == ".csv":
        content = _table(paths, request or Request(), options or {})
    else:
        content = render("report.html", name=name, report=describe(paths, request, options))
    with saving(out) as file:
        file.write(content)
    return out


def _checked(path: Path, name: str, out: Path | None) -> Path:
    """Before the work, which may be long."""
    if out is None:
        if path.name in ("", "-", ".."):
            raise InputError(f"{path} gives the page no name; add --out")
        out = _default_page(path, name)
    elif out.suffix.lower() not in (".html", ".htm", ".csv"):
        raise InputError(f"--out {out} must end in .html or .csv")
    elif out.suffix.lower() == ".csv" and _holds_something_else(out, TABLE_MARK):
        raise InputError(f"{out} exists and is not a report's table; give another --out")
    elif not out.parent.is_dir():
        raise InputError(f"cannot write {out}: there is no such folder; check --out")
    if out.parent.is_dir() and not os.access(out.parent, os.W_OK):
        raise InputError(f"cannot write {out}: its folder is read-only; give another --out")
    return out


def _default_page(path: Path, name: str) -> Path:
    """p.html, or p.csv.html if that is the report on another file."""
    title = f"<title>{escape(name)} · ".encode(errors="replace") + _PAGE_MARK
    short = path.with_name(path.name.removesuffix(".gz") or path.name).with_suffix(".html")
    for out in (short, path.with_name(f"{name}.html")):
        if _holds_something_else(out, _PAGE_MARK):
            raise InputError(f"{out} exists and is not a report; name the page with --out")
        if not _holds_something_else(out, title):
            return out
    raise InputError(f"{out} is the report on another file; name the page with --out")


def _holds_something_else(path: Path, mark: bytes) -> bool:
    with suppress(OSError), path.open("rb") as file:
        start = file.read(4096)
        return bool(start) and mark not in start
    return False


def describe(
    paths: Path | Sequence[Path],
    request: Request | None = None,
    options: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """Everything that the page shows."""
    digest, notices = read(paths, request := request or Request(), options or {})
    return {
        "damaged": digest.damaged,
        "notices": list(map(without_folders, notices)),
        "bandwidth_hz": request.bandwidth_hz,
        "bands": list(map(band_view, digest.bands.values())),
    }


def _table(paths: Sequence[Path], request: Request, options: Mapping[str, Any]) -> bytes:
    """Numbers only. The bands of a log follow each other, and the last column counts them."""
    tables = list(map(channel_table, read(paths, request, options)[0].bands.values()))
    lines = [",".join([*tables[0], "band"])]
    for number, table in enumerate(tables):
        for row in zip(*map(numbers, table.values()), strict=True):
            cells = ("" if value is None else f"{value:.15g}" for value in (*row, number))
            lines.append(",".join(cells))
    return "\n".join([*lines, ""]).encode()
