"""Settings as a TOML file."""

import pytest
from click.testing import CliRunner

from receiver import InputError, Settings
from receiver.cli.run import run as run_command


def test_a_file_as_windows_saves_it_is_read_and_flags_win(tmp_path):
    text = 'channels = 2\nbranches = 1\np00 = [0.9, 0.5]\nsnr = "-3:7"\n'
    text += 'slot-time = "2ms"\nrealtime = true\n'
    (tmp_path / "a.toml").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    expected = Settings(
        channels=2, branches=2, p00="0.9,0.5", snr=(-3, 7), slot_time=0.002, fast=True
    )
    assert Settings.load(tmp_path / "a.toml", branches="2", fast=True) == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("chanels = 3", r"a\.toml.*did you mean channels"),
        ("p00 = 7", r"a\.toml: p00"),
        ("channels = 3.5", "whole number"),
        ('fast = "no"', "true or false"),
        ("rate = 2.4M", "not valid TOML"),
        ("[run]\nchannels = 3", "no setting 'run'"),
        ("min-snr = 1\nmin_snr = 2", "twice"),
    ],
)
def test_a_bad_file_is_named(tmp_path, text, cause):
    (tmp_path / "a.toml").write_text(text)
    with pytest.raises(InputError, match=cause):
        Settings.load(tmp_path / "a.toml")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Channels = 3", "did you mean channels"),
        ("sample-rate = 3", "did you mean rate"),
        ('policy = "miopic"', "policy = 'miopic'.*did you mean myopic"),
        ('format = "cu88"', "format = 'cu88'.*did you mean cu8"),
        ('fast = "yes"', "fast = 'yes'.*did you mean true"),
        ("fast = True", "did you mean fast = true"),
        ("seed = 1\nrate = 2.4M # fast\n", 'line 2.*did you mean rate = "2.4M"'),
        ("channels: 32\n", "did you mean channels = 32"),
        ("channels = 32;\n", "did you mean channels = 32"),
        ('source = "C:\\sdr\\a.cu8"\n', r"did you mean source = 'C:\\sdr\\a.cu8'"),
        ("seed = 1\nseed = 2\n", "seed is given twice"),
        ("[run]\nchannels = 3", "under no .heading"),
        ("channels = 4\nbranches = 8", "sets channels, branches"),
    ],
)
def test_a_slip_names_its_file_and_key_and_what_was_meant(tmp_path, text, cause):
    (tmp_path / "a.toml").write_text(text)
    with pytest.raises(InputError, match=rf"a\.toml.*{cause}"):
        Settings.load(tmp_path / "a.toml")


def test_empty_rows_and_stray_spaces_in_a_file_change_nothing(tmp_path):
    (tmp_path / "a.toml").write_text('\n  channels\t=  32 \n \n\nrate=" 2 M "\n policy = "Sweep "')
    assert Settings.load(tmp_path / "a.toml") == Settings(channels=32, rate=2e6, policy="sweep")


@pytest.mark.parametrize(
    "flags",
    [
        {},
        {"source": 'C:\\é "x".csv', "threshold": "-99.5", "slot-time": "1ms", "snr": "-3:7"},
        {"source": "a.bin", "format": "ci16_be", "rate": "2.4M", "policy": "mine:Own"},
        {"channels": "2", "p00": "0.9,0.123456789", "max-false-idle": "1e-6", "seed": "7"},
    ],
)
def test_the_printed_settings_load_again(tmp_path, flags):
    arguments = [f"--{name}={value}" for name, value in flags.items()]
    result = CliRunner().invoke(run_command, [*arguments, "--print-config"], catch_exceptions=False)
    (tmp_path / "a.toml").write_bytes(result.stdout_bytes)
    loaded = Settings.load(tmp_path / "a.toml")
    assert loaded == Settings(**{name.replace("-", "_"): value for name, value in flags.items()})
    assert loaded.channels_given != loaded.surveyed
