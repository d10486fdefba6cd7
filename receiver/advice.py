"""What to change when many slots told less than planned, for the terminal and the report."""

from collections.abc import Mapping

from receiver.status import Status


def advice(statuses: Mapping[Status, int], emulated: bool) -> list[str]:
    floor_option = "--noiseless" if emulated else "--noise-floor"
    # The share of slots above which each is said.
    remedies = (
        (Status.CLIPPED, 0.1, "many slots clipped; lower the gain"),
        (Status.CALIBRATING, 0.5, f"no noise floor showed in most slots; give {floor_option}"),
        (
            Status.RAISED_FLOOR,
            0.1,
            "the whole band rose above its floor; if that was the gain, SIGUSR1 accepts it",
        ),
        (Status.STRUCTURED_FLOOR, 0.5, "a signal such as OFDM fills the band; give --noise-floor"),
        (Status.MODEL_MISMATCH, 0.5, "the model does not fit; check the floor and any calibration"),
        (Status.MISSING_RECEIVER, 0.5, "a receiver was missing; check it, or give --missing"),
    )
    slots = sum(statuses.values())
    return [text for status, share, text in remedies if statuses.get(status, 0) > share * slots]
