"""Completes the settings, once, with what the source turned out to be."""

import dataclasses
import math

from receiver.frontends.calibration import Calibration
from receiver.frontends.interfaces import FrontEnd
from receiver.settings import Settings


def resolve(settings: Settings, front_end: FrontEnd) -> tuple[Settings, str]:
    """Also where the noise floor comes from. --noise-floor wins over a calibration."""
    band, capabilities = front_end.band, front_end.capabilities
    noise, floor_db = capabilities.noise, settings.noise_floor
    if settings.calibration and not settings.has_mixer:
        noise = (Calibration.for_run(settings, band.stream).noise or 0) / band.channels
    origin = "estimated" if floor_db is None else "given"
    if noise and floor_db is None:
        floor_db, origin = 10 * math.log10(noise) + (settings.level_offset or 0), "calibrated"
    sized_by_source = settings.has_iq and not settings.slot_time
    resolved = dataclasses.replace(
        settings,
        channels=band.channels,
        branches=capabilities.branches if settings.has_mixer else settings.branches,
        snapshots=band.snapshots if sized_by_source else settings.snapshots,
        as_live=settings.has_iq and not band.stream.rereadable,
        noise_floor=floor_db,
        reference_floor=settings.reference_floor or band.stream.reference_floor,
    )
    return resolved, "none" if settings.noiseless else origin
