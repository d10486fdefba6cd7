"""Runs every reproduction."""

from collections.abc import Iterator
from pathlib import Path

from receiver.experiments import bagheri, changing_support, zahedi
from receiver.experiments.output import make_folder
from receiver.workers import Workers


def reproduce_all(folder: Path, quick: bool, seed: int, workers: Workers) -> Iterator[Path]:
    """Each file as it is written."""
    make_folder(folder)
    yield from bagheri.reproduce(folder, 500 if quick else 20_000, seed, workers)
    yield from zahedi.reproduce(folder, *((200, 30) if quick else (5000, 1000)), seed, workers)
    yield from changing_support.reproduce(folder, *((2, 10) if quick else (6, 150)), seed, workers)
