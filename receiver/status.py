"""Why a slot told less than planned."""

from enum import StrEnum


class Status(StrEnum):
    """Only `OK` allows idle calls. `CALIBRATING` and `CLIPPED` still allow busy ones."""

    OK = "ok"
    CALIBRATING = "calibrating"
    CLIPPED = "clipped"
    OVERLOADED = "overloaded"
    MODEL_MISMATCH = "model-mismatch"
    LOST_SAMPLES = "lost-samples"
    INVALID_SAMPLES = "invalid-samples"
