"""What to change when many slots told less than planned, for the terminal and the report."""

from collections.abc import Mapping

from receiver.status import Status

#: What each status means and what to do about it, as the dashboard and the report say it.
MEANINGS = {
    Status.CLIPPED: "Samples hit the converter's limit, which can hide signals. Lower the gain.",
    Status.CALIBRATING: "The noise floor is not yet known. If this lasts, give --noise-floor.",
    Status.RAISED_FLOOR: (
        "The whole band rose above its floor. If that was the gain, SIGUSR1 accepts it."
    ),
    Status.STRUCTURED_FLOOR: "A signal such as OFDM fills the band. Give --noise-floor.",
    Status.OVERLOADED: (
        "More channels were busy than the mixture can resolve. If often, give more --branches."
    ),
    Status.MODEL_MISMATCH: (
        "The samples do not fit the model. If often, check the floor and any calibration."
    ),
    Status.LOST_SAMPLES: "Samples were lost. If often, lower --rate or the machine's load.",
    Status.INVALID_SAMPLES: "Samples were constant or not finite. Check the source and --format.",
    Status.MISSING_RECEIVER: "A fused receiver gave no fresh call. Check it, or give --missing.",
}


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
        (
            Status.MISSING_RECEIVER,
            0.5,
            "a receiver was missing; check its clock, or give --missing",
        ),
    )
    slots = sum(statuses.values())
    return [text for status, share, text in remedies if statuses.get(status, 0) > share * slots]
