"""A channel plan's channels, and the tunings that cover them."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from policy.interfaces import Floats, Indices
from receiver.errors import InputError
from receiver.notices import notice
from receiver.settings import Settings
from receiver.settings.channel_plan import ROUNDING_HZ, ignored_spans, ranges

#: The share of a tuner's rate that is clear of its filter's skirts.
USABLE_SHARE = 0.75


@dataclass(frozen=True, slots=True, eq=False)
class ChannelPlan:
    """The edges of channels that rise in frequency and do not overlap."""

    low_hz: Floats
    high_hz: Floats

    @classmethod
    def of(cls, settings: Settings) -> Self:
        assert settings.band is not None
        edges = [r.low_hz + r.width_hz * np.arange(r.channels + 1) for r in ranges(settings.band)]
        plan = cls(np.concatenate([e[:-1] for e in edges]), np.concatenate([e[1:] for e in edges]))
        kept = np.ones(len(plan), np.bool_)
        for low_hz, high_hz in ignored_spans(settings.ignore) if settings.ignore else ():
            # A lone frequency on a border takes both channels; a range stops at its edges.
            margin_hz = ROUNDING_HZ if low_hz == high_hz else -ROUNDING_HZ
            first, end = plan.touching(low_hz - margin_hz, high_hz + margin_hz)
            if first >= end:
                notice(f"--ignore {low_hz / 1e6:.10g} MHz is in no channel of --band")
            kept[first:end] = False
        if not kept.any():
            raise InputError("--ignore leaves no channel of --band; ignore less")
        return plan.only(kept)

    def __len__(self) -> int:
        return len(self.low_hz)

    @property
    def centers_hz(self) -> tuple[float, ...]:
        return tuple(((self.low_hz + self.high_hz) / 2).round(3).tolist())

    @property
    def widths_hz(self) -> Floats:
        return (self.high_hz - self.low_hz).round(3)

    @property
    def middle_hz(self) -> float:
        return float(self.low_hz[0] + self.high_hz[-1]) / 2

    def only(self, kept: NDArray[np.bool_] | slice) -> Self:
        return type(self)(self.low_hz[kept], self.high_hz[kept])

    def touching(self, low_hz: float, high_hz: float) -> tuple[int, int]:
        """The first and the end of the channels that overlap a span."""
        first = self.high_hz.searchsorted(low_hz, "right")
        return int(first), int(self.low_hz.searchsorted(high_hz))

    def inside(self, low_hz: float, high_hz: float) -> tuple[int, int]:
        """The first and the end of the channels that lie wholly in a span."""
        first = self.low_hz.searchsorted(low_hz - ROUNDING_HZ)
        return int(first), int(self.high_hz.searchsorted(high_hz + ROUNDING_HZ, "right"))

    def clipped(self, low_hz: float, high_hz: float, source: str) -> Self:
        """The channels that a source of this span holds."""
        first, end = self.inside(low_hz, high_hz)
        covers = f"{source} covers {low_hz / 1e6:.10g} to {high_hz / 1e6:.10g} MHz"
        if first >= end:
            raise InputError(f"{covers}, with no whole channel of --band; check it, and --center")
        if end - first < len(self):
            notice(f"{covers}, so {len(self) - end + first:,} channels of --band are left out")
        return self.only(slice(first, end))

    def fits(self, rate_hz: float) -> bool:
        """Whether one tuning holds every channel clear of the skirts."""
        return bool(self.high_hz[-1] - self.low_hz[0] <= USABLE_SHARE * rate_hz + ROUNDING_HZ)

    def one_tuning(self, rate_hz: float, spike_hz: float) -> float:
        """The centre that holds the plan, where a spike this wide each side spoils least."""
        if not self.fits(rate_hz):
            return self.middle_hz
        reach_hz = USABLE_SHARE * rate_hz / 2
        places = np.concatenate(
            (self.low_hz - 2 * spike_hz, self.high_hz + 2 * spike_hz, self.centers_hz)
        ).clip(max(self.high_hz[-1] - reach_hz, 0), self.low_hz[0] + reach_hz)
        places = places[np.abs(places - self.middle_hz).argsort()]
        spoiled = [np.diff(self.touching(hz - spike_hz, hz + spike_hz))[0] for hz in places]
        return float(places[np.argmin(spoiled)])

    def tunings(self, rate_hz: float, spike_hz: float) -> tuple[Floats, Indices]:
        """Centres that between them see each channel clear of skirts and spike, and their windows.

        A channel too wide to fit on one side of the spike has to lie across it.
        """
        reach_hz = USABLE_SHARE * rate_hz / 2
        if (widest_hz := self.widths_hz.max()) > 2 * reach_hz + ROUNDING_HZ:
            raise InputError(
                f"a channel of {widest_hz / 1e6:g} MHz needs a --rate of at least "
                f"{widest_hz / USABLE_SHARE / 1e6:.3g}M; raise it, or narrow the channels of --band"
            )
        unseen = np.ones(len(self), np.bool_)
        centers_hz, windows = [], []
        while unseen[first := int(unseen.argmax())]:
            low_hz, high_hz = self.low_hz[first], self.high_hz[first]
            if high_hz + spike_hz > low_hz + reach_hz:
                center_hz = (low_hz + high_hz) / 2
                window = (first, first + 1, first + 1, first + 1)
            else:
                # A small step back takes the spike off a border, where it would spoil two channels.
                places = (
                    low_hz + reach_hz,
                    max(low_hz + reach_hz - 2 * spike_hz, high_hz + spike_hz),
                )
                center_hz, window = max(
                    ((hz, self._window(hz, reach_hz, spike_hz)) for hz in places),
                    key=lambda tuning: tuning[1][1] - tuning[1][0] + tuning[1][3] - tuning[1][2],
                )
            unseen[window[0] : window[1]] = unseen[window[2] : window[3]] = False
            centers_hz.append(center_hz)
            windows.append(window)
        return np.array(centers_hz), np.array(windows)

    def _window(
        self, center_hz: float, reach_hz: float, spike_hz: float
    ) -> tuple[int, int, int, int]:
        start, hole = self.inside(center_hz - reach_hz, center_hz - spike_hz)
        resume, end = self.inside(center_hz + spike_hz, center_hz + reach_hz)
        return start, hole, resume, max(resume, end)
