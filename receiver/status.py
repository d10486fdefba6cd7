"""Why a slot told less than planned."""

from enum import StrEnum


class Status(StrEnum):
    """Only `OK` allows idle calls."""

    OK = "ok"
    CALIBRATING = "calibrating"
    RAISED_FLOOR = "raised-floor"
    STRUCTURED_FLOOR = "structured-floor"
    CLIPPED = "clipped"
    OVERLOADED = "overloaded"
    MODEL_MISMATCH = "model-mismatch"
    LOST_SAMPLES = "lost-samples"
    INVALID_SAMPLES = "invalid-samples"
    MISSING_RECEIVER = "missing-receiver"
