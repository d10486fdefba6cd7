import numpy as np
import pytest

from tests.forecast_support import follow, grant_shares, spoiled, trace_of


@pytest.mark.parametrize("kind", ["beacons", "tdma", "hopper"])
@pytest.mark.parametrize(("span", "least"), [(1, 0.8), (5, 0.6)])
def test_most_free_time_between_scheduled_bursts_is_granted(kind, span, least):
    busy = trace_of(kind, 21, 3000)
    share, collided = grant_shares(follow(busy, span)[1], busy, span)
    assert share > least
    assert collided < 0.01


@pytest.mark.parametrize("span", [1, 10, 40])
@pytest.mark.parametrize("seen", [1.0, 0.5])
def test_a_chain_is_granted_below_the_limit_and_not_above_it(span, seen, rng):
    for risk, shares in ((0.01, (0.8 * seen, 1)), (0.1, (0, 0.03))):
        busy = trace_of("markov", 22, 4000, 32, p00=(1 - risk) ** (1 / span), p10=0.3)
        granted = follow(busy, span, 0.05, rng.random(busy.shape) < seen)[1]
        assert shares[0] <= grant_shares(granted, busy, span)[0] <= shares[1]


def test_a_risky_channel_does_not_hide_among_safe_ones():
    busy = trace_of("markov", 23, 6000, 32, p00=np.repeat([0.98, 0.9999], [4, 28]))
    granted = follow(busy)[1][3000:]
    assert granted[:, :4].mean() < 0.05
    assert granted[:, 4:].mean() > 0.9


@pytest.mark.parametrize("kind", ["beacons", "tdma", "hopper"])
def test_broken_schedules_are_dropped_at_once_and_learned_again(kind):
    busy = trace_of(kind, 24, 3500, reschedule=2000)
    granted = follow(busy)[1][:-1]
    assert (granted & spoiled(busy, 1))[2000:2500].mean() < 0.01
    assert granted[3000:].sum() > 0.7 * (~busy[3000:]).sum()


def test_the_audit_counts_the_collisions_that_there_were():
    busy = trace_of("markov", 25, 2000, p00=0.997)
    _, granted, grants = follow(busy, 3, 0.05)
    assert grants.audit["checked"] == granted[:-3].sum() > 10_000
    assert grants.audit["collisions"] == pytest.approx(
        (granted[:-3] & spoiled(busy, 3)).sum(), abs=1
    )


def test_the_audit_allows_for_the_collisions_that_it_did_not_see(rng):
    busy = trace_of("markov", 26, 6000, 32, p00=0.99, p10=0.9)
    _, granted, grants = follow(busy, 1, 0.05, rng.random(busy.shape) < 0.3)
    assert grants.audit["collisions"] == pytest.approx((granted[:-1] & busy[1:]).sum(), rel=0.25)


def test_bursts_that_fill_the_band_tighten_every_grant_until_they_stop(rng):
    busy = np.zeros((3000, 32), bool)
    busy[1000:1500] = rng.random((500, 1)) < 0.05
    assert follow(busy[:1500])[2].audit["tightening"] > 1
    _, granted, grants = follow(busy)
    assert granted[1100:1500].mean() < 0.05
    assert grants.audit["tightening"] == 1
    assert granted[-200:].all()


def test_a_short_watch_earns_no_grant_however_many_channels_are_quiet():
    granted = follow(np.zeros((200, 512), bool))[1]
    assert not granted[:98].any()
    assert granted[100:].all()
