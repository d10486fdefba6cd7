"""Hopping through the real libSoapySDR, on one or two virtual radios."""

import pytest

from tests.support import receive

BUSY = {2, 3, 21, 40, 66}


@pytest.mark.usefixtures("virtual_radio")
@pytest.mark.parametrize(
    ("radios", "unreached"),
    [
        (["stale=0.008"], 0),
        (["paced=0,short=453,timeouts=3,overflow=0.11,gap=0.07"], 0),
        (["paced=0,refuse=869e6"], 7),
        (["paced=0,unplug=0.3,replug=0.1"], 0),
        (["serial=1,stale=0.008", "serial=2,overflow=0.1"], 0),
    ],
)
def test_no_fault_gives_a_wrong_call(tmp_path, radios, unreached):
    (tmp_path / "scene").write_text(" ".join(str(3 * (c in BUSY)) for c in range(70)))
    air = f"soapy:driver=virtual,scene={tmp_path}/scene,start=863.05e6,spacing=1e5,spike=10"
    sources = [f"{air},{radio}" for radio in radios]
    decisions, _ = receive(source=sources, rate="2M", band="srd868", policy="sweep", slots=24)
    idle, busy = ({c for d in decisions for c in getattr(d, kind)} for kind in ("idle", "busy"))
    reached = set(range(70 - unreached))
    assert BUSY & reached <= busy
    assert sum(len(set(d.busy) - BUSY) for d in decisions) <= 1
    assert reached - BUSY <= idle <= set(range(70)) - BUSY
