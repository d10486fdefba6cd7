"""Refuses settings that are each valid, but cannot hold together."""

from collections.abc import Iterable

from receiver.errors import InputError
from receiver.iq_files.formats import RECORDING_SUFFIXES
from receiver.settings.monitoring import check_monitoring
from receiver.settings.option import flag
from receiver.settings.options import Options
from receiver.settings.sensing import HOPPING_POLICIES, POLICIES

_MOST_MIXED_BRANCHES = 128
# The dynamic program's states grow exponentially with both the channels and the horizon.
_MOST_OPTIMAL_CHANNELS, _MOST_OPTIMAL_CELLS = 8, 48


def check_consistency(settings: Options) -> None:
    _check_hopping(settings)
    # The N of a survey, a channel plan or a mixer is checked once the source is open.
    if settings.channels_given:
        _check_branches(settings, settings.channels)
        _check_chains(settings, settings.channels)
    _check_source(settings)
    _check_policy(settings)
    _check_radio(settings)
    check_monitoring(vars(settings))
    if settings.model and settings.model.endswith(RECORDING_SUFFIXES):
        raise InputError(
            f"--model is overwritten, and {settings.model} belongs to a recording; "
            "give a copy, under a name that ends otherwise"
        )


def check_size(settings: Options, channels: int) -> None:
    """For the N that a survey or a channel plan turns out to have."""
    if settings.channels_given and settings.channels != channels:
        raise InputError(f"--band gives {channels:,} channels; drop --channels")
    _check_branches(settings, channels)
    _check_chains(settings, channels)


def check_hopping_policy(settings: Options) -> None:
    """Whether a radio hops may be known only once its rate is."""
    if settings.policy in POLICIES and settings.policy not in HOPPING_POLICIES:
        raise InputError(
            f"--policy {settings.policy} cannot keep to a tuner's window; "
            f"choose from {', '.join(HOPPING_POLICIES)}"
        )


def _refuse_first(conflicts: Iterable[tuple[object, str]]) -> None:
    for conflicting, message in conflicts:
        if conflicting:
            raise InputError(message)


def _check_hopping(settings: Options) -> None:
    live, window = settings.radio_arguments is not None, settings.window
    tunes, planned_iq = live and settings.band, settings.band and settings.has_iq
    if window or settings.frontend == "hopping":
        check_hopping_policy(settings)
    conflicts = [
        (settings.ignore and not settings.band, "--ignore leaves channels out of --band; add one"),
        (
            window and not settings.emulated,
            "--window is for the emulator or a survey; a radio hops when given a wide --band",
        ),
        (
            settings.frontend == "hopping" and not (tunes or window),
            "--frontend hopping needs --band with a soapy: radio, or --window on the emulator "
            "or a survey",
        ),
        (
            len(settings.sources) > 1 and (not tunes or settings.frontend == "wideband"),
            "several radios can only hop; give them a --band to share, or keep one --source",
        ),
        (
            len(set(settings.sources)) < len(settings.sources),
            "--source names one radio twice; tell them apart with serial=",
        ),
        (
            settings.retune is not None and not (tunes or window),
            "--retune is the cost of a hop; add --window, or --band with a radio",
        ),
        (
            settings.revisit
            and not (
                settings.policy == "watch" or (settings.policy == "myopic" and (tunes or window))
            ),
            "--revisit needs --policy watch, or myopic when hopping",
        ),
        (
            settings.band
            and not settings.has_iq
            and (settings.rate or settings.center is not None),
            "--band sets the frequencies here; drop --rate and --center",
        ),
        (
            (window or planned_iq) and (settings.branches or settings.decoder in ("omp", "music")),
            f"with {'--window' if window else '--band'}, each channel in view is detected "
            "directly; drop --branches and --decoder",
        ),
        (
            (window or planned_iq or settings.policy == "watch") and settings.dwell_count > 1,
            "with --window, --band on IQ, or watch, a slot is one dwell; "
            "drop --dwells and --policy adaptive",
        ),
    ]
    _refuse_first(conflicts)


def _check_policy(settings: Options) -> None:
    if settings.snapshots and settings.snapshots % settings.dwell_count:
        raise InputError(f"--snapshots must be a multiple of the {settings.dwell_count} --dwells")
    if settings.rollout and settings.policy != "adaptive":
        raise InputError("--rollout needs --policy adaptive")
    if settings.policy != "optimal":
        return
    if (
        not settings.noiseless
        or settings.dwell_count > 1
        or len({*settings.p00}) + len({*settings.p10}) > 2
    ):
        raise InputError(
            "--policy optimal needs --noiseless, one dwell, "
            "and one --p00 and --p10 for all channels"
        )
    if settings.channels_given and (
        settings.channels > _MOST_OPTIMAL_CHANNELS
        or settings.channels * settings.horizon > _MOST_OPTIMAL_CELLS
    ):
        raise InputError(
            f"--policy optimal takes at most {_MOST_OPTIMAL_CHANNELS} --channels, "
            f"and --channels times --horizon at most {_MOST_OPTIMAL_CELLS}"
        )


def _check_branches(settings: Options, channels: int) -> None:
    branches = settings.branches_of(channels)
    if settings.window:
        if settings.window > channels:
            raise InputError(
                f"--window {settings.window} exceeds the {channels} channels; lower it"
            )
        return
    if branches > channels:
        raise InputError(
            f"--branches {branches} exceeds --channels {channels}; "
            "use at most one branch for each channel"
        )
    if _MOST_MIXED_BRANCHES < branches < channels:
        raise InputError(
            f"--branches must be at most {_MOST_MIXED_BRANCHES}, or equal to --channels"
        )
    if settings.gamma is not None and settings.gamma >= branches:
        raise InputError(
            "--gamma must be below --branches: "
            f"{branches} branches resolve at most {branches - 1} busy channels"
        )


def _check_chains(settings: Options, channels: int) -> None:
    for name, values in (("--p00", settings.p00), ("--p10", settings.p10)):
        if len(values) not in (1, channels):
            raise InputError(
                f"{name} has {len(values)} values; give one, or one for each of {channels} channels"
            )
    for i in range(max(len(settings.p00), len(settings.p10))):
        if settings.p00[i % len(settings.p00)] == 1 and settings.p10[i % len(settings.p10)] == 0:
            raise InputError(
                "with --p00 1 and --p10 0 a channel never changes, "
                "so its first state is undefined; change one"
            )


def _check_source(settings: Options) -> None:
    emulated, live = not settings.has_iq, settings.radio_arguments is not None
    conflicts = [
        (
            settings.frontend == "emulator" and not emulated,
            "--frontend emulator takes no --source but a survey",
        ),
        (
            settings.frontend == "survey" and not settings.surveyed,
            "--frontend survey needs a survey log as --source",
        ),
        (
            settings.frontend == "survey" and settings.emulator_options,
            f"{', '.join(map(flag, settings.emulator_options))} would replay the survey through "
            "the emulator; drop that, or --frontend survey",
        ),
        (
            settings.reference_floor and (emulated or settings.has_mixer),
            "--reference-floor needs IQ samples as --source",
        ),
        (
            settings.frontend == "wideband" and emulated,
            "--frontend wideband needs a recording or a radio as --source",
        ),
        (
            settings.noiseless and not emulated,
            "--noiseless needs the emulator or a survey; real signals have noise",
        ),
        (
            settings.decoder == "exact" and not settings.noiseless,
            "--decoder exact needs --noiseless",
        ),
        (
            settings.decoder == "covariance" and settings.noiseless,
            "--decoder covariance needs noise; drop --noiseless",
        ),
        (
            settings.noise_floor is not None and settings.noiseless,
            "--noise-floor needs noise; drop --noiseless",
        ),
        (
            settings.gamma is not None and not settings.noiseless and not settings.follows_paper,
            "--gamma needs --noiseless or --policy paper",
        ),
        (
            settings.impair and (settings.noiseless or not emulated),
            "--impair needs the emulator or a survey, without --noiseless",
        ),
        (
            settings.jump and settings.source != "emulator",
            "--jump changes the emulator's chains; drop it, or --source",
        ),
        (
            settings.traffic and settings.source != "emulator",
            "--traffic is made by the emulator; drop it, or --source",
        ),
        (
            settings.reschedule and settings.traffic in (None, ("markov",)),
            "--reschedule needs schedules; add --traffic beacons, tdma or hopper",
        ),
        (
            settings.fast and settings.realtime,
            "--fast and --realtime contradict each other; keep one",
        ),
        (
            settings.format and (settings.source == "emulator" or live),
            "--format describes a file; name one with --source",
        ),
        (
            settings.swap_iq and emulated,
            "--swap-iq needs a recording or a radio as --source",
        ),
        (
            settings.stream is not None and (emulated or live),
            "--stream chooses within a recording; name one with --source",
        ),
        (
            settings.surveyed and settings.source == "-",
            "a survey is read ahead, so it cannot come from standard input; save it to a file",
        ),
        (
            not settings.surveyed and settings.idle_value is not None,
            "--idle-value describes a survey; give a .csv as --source, or add --format survey",
        ),
        (
            settings.source == "emulator"
            and (settings.threshold, settings.level_offset) != (None, None),
            "--threshold and --level-offset are for measured levels; give a --source",
        ),
        (
            settings.has_iq
            and settings.threshold is not None
            and (settings.branches or settings.has_mixer or settings.min_snr is not None),
            "--threshold judges each channel by its own level; "
            "drop it, or --branches, --min-snr and the mixer",
        ),
        (
            settings.threshold is not None and settings.idle_value is not None,
            "--threshold is for levels in dB and --idle-value for a table of 0 and 1; keep one",
        ),
        (
            settings.snapshots and settings.slot_time and (settings.rate or not emulated),
            "--snapshots and --slot-time both set the slot's length; keep one",
        ),
    ]
    _refuse_first(conflicts)


def _check_radio(settings: Options) -> None:
    mixes = settings.has_mixer
    if settings.radio_arguments is None:
        if mixes:
            raise InputError("--frontend mixer needs a radio, as in --source soapy:driver=NAME")
        for name in ("antenna", "ppm", "driver_settings", "calibration"):
            if getattr(settings, name) is not None:
                raise InputError(f"{flag(name)} needs a radio as --source")
    if settings.mixer and not mixes:
        raise InputError("--mixer needs --frontend mixer")
    for name in ("swap_iq", "band", "record"):
        if mixes and getattr(settings, name):
            raise InputError(f"{flag(name)} needs the whole band's samples; a mixer has none")
    if settings.calibration and settings.band:
        raise InputError("--calibration holds one tuning's floor; with --band, give --noise-floor")
