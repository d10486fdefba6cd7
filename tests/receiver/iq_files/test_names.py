"""What a recording's name says of it."""

import numpy as np
import pytest

from tests.receiver.iq_files.support import SMALL, chunk, samples_of, wav
from tests.support import STORED, receive


def test_a_centre_from_the_name_is_announced(tmp_path, values, caplog):
    STORED["cu8"](values).tofile(path := tmp_path / "a_433_92M_250k.cu8")
    receive(source=path, slots=1, **SMALL)
    assert "centre of 92,000,000 Hz is read" in caplog.text


@pytest.mark.parametrize(
    ("name", "format", "rate_hz", "center_hz", "time_s"),
    [
        ("g001_433.92M_250k.cu8", "cu8", 250e3, 433.92e6, None),
        ("g2-868300kHz-1.024Msps.CS16", "cs16", 1.024e6, 868.3e6, None),
        ("rtlsdr_868.625M_2M4_issue48.cu8", "cu8", 2.4e6, 868.625e6, None),
        ("gqrx_20010909_014640_144500000_1800000_fc.raw", "cf32", 1.8e6, 144.5e6, 10**9),
        ("SDRSharp_20010909_014640Z_101100000Hz_IQ.wav", "cs16", 1e6, 101.1e6, 10**9),
        ("SDRSharp_20010909_014640Z_101100kHz_IQ.wav", "cs16", 1e6, 101.1e6, 10**9),
        ("HDSDR_20010909_014640Z_7100kHz_RF.wav", "cs16", 1e6, 7.1e6, 10**9),
        ("baseband_433920000Hz_12-30-05_09-09-2001.wav", "cs16", 1e6, 433.92e6, None),
        ("20010909T014640Z_77500_HB9ODP_iq.wav", "cs16", 1e6, 77500, 10**9),
        ("HackRF-20010909_014640-433_92MHz-2MSps-1_75MHz.complex16s", "cs8", 2e6, 433.92e6, None),
        ("RTL-SDR-868_300MHz-2_4MSps.complex16u", "cu8", 2.4e6, 868.3e6, None),
        ("USRP 2_45GHz 250KSps 250KHz.complex", "cf32", 250e3, 2.45e9, None),
        ("LimeSDR-20010909_014640-100MHz-1MSps.complex32s", "cs16", 1e6, 100e6, None),
        ("from_88M_to_108M_250k.cu8", "cu8", 250e3, 0, None),
    ],
)
def test_recorders_names(tmp_path, values, name, format, rate_hz, center_hz, time_s):
    data = STORED[format](values).tobytes()
    (tmp_path / name).write_bytes(wav(chunk(b"data", data)) if name.endswith("wav") else data)
    samples, stream = samples_of(tmp_path / name)
    np.testing.assert_allclose(samples.view("f4"), values, atol=0.004)
    assert (stream.rate_hz, stream.center_hz) == (rate_hz, center_hz)
    assert stream.start_time_ns == (time_s and time_s * 10**9)
    stream = samples_of(tmp_path / name, rate=5, center=0)[1]
    assert (stream.rate_hz, stream.center_hz) == (5, 0)
