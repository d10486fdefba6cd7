"""Opens whatever kind of IQ file a path names."""

import dataclasses
import glob
import gzip
import stat
import sys
from contextlib import ExitStack
from pathlib import Path

from receiver.errors import InputError
from receiver.iq_files.archives import ARCHIVE_SUFFIXES, describe_archive
from receiver.iq_files.description import WAV_START, Description
from receiver.iq_files.formats import DATA_SUFFIX, META_SUFFIX
from receiver.iq_files.sdriq import describe_sdriq
from receiver.iq_files.sigmf_meta import Metadata, read_metadata
from receiver.iq_files.wav import describe_wav

_NOT_SAMPLES = (META_SUFFIX, ".json", ".jsonl", ".csv", ".txt", ".md", ".png", ".toml", ".sigmf")


def _with_suffix(stem: Path, suffix: str) -> Path:
    """The file whose name adds `suffix` in either case, or else the name in lower case."""
    usual, upper = Path(f"{stem}{suffix}"), Path(f"{stem}{suffix.upper()}")
    return upper if upper.exists() and not usual.exists() else usual


def _metadata(path: Path) -> Metadata:
    with path.open("rb") as file:
        return read_metadata(str(path), file, path.stat().st_size)


def _dataset(meta: Path, metadata: Metadata) -> Path:
    """The samples that a metadata file describes. They always lie beside it."""
    usual = _with_suffix(meta.with_suffix(""), DATA_SUFFIX)
    if (name := Path(metadata.overall.dataset or "").name) and "\0" not in name:
        named = meta.parent / name
        return usual if usual.exists() and not named.exists() else named
    if usual.exists():
        return usual
    beside = [meta.with_suffix(""), *meta.parent.glob(f"{glob.escape(meta.stem)}.*")]
    found = [
        path
        for path in beside
        if meta.stem in (path.name, path.stem)
        and path.suffix.lower() not in _NOT_SAMPLES
        and path.is_file()
    ]
    if len(found) > 1:
        raise InputError(f"{meta} could describe {found[0].name} or {found[1].name}; name the data")
    return found[0] if found else usual


def _pair(path: Path) -> tuple[Path, Metadata | None]:
    """The data file and its metadata, from the name of either or the stem of both."""
    suffix, stem = path.suffix.lower(), path.parent / path.stem
    appended, replaced = _with_suffix(path, META_SUFFIX), _with_suffix(stem, META_SUFFIX)
    if suffix == DATA_SUFFIX:
        return path, _metadata(replaced)
    if suffix == META_SUFFIX or (not path.exists() and appended.is_file()):
        meta = path if suffix == META_SUFFIX else appended
        metadata = _metadata(meta)
        return _dataset(meta, metadata), metadata
    for meta in (appended, replaced):
        if meta.is_file():
            metadata = _metadata(meta)
            usual = _with_suffix(meta.with_suffix(""), DATA_SUFFIX)
            unclaimed = not metadata.overall.dataset and not usual.exists()
            if unclaimed or _dataset(meta, metadata) == path:
                return path, metadata
    return path, None


def metadata_beside(path: Path) -> Metadata | None:
    return _pair(path)[1]


def describe(path: Path | None, resources: ExitStack) -> Description:
    """None is standard input."""
    if path is None:
        if sys.stdin is None or sys.stdin.isatty():
            raise InputError("--source - reads standard input; pipe samples in, as from rtl_sdr -")
        piped = open(sys.stdin.fileno(), "rb", closefd=False)  # noqa: SIM115
        return Description(resources.enter_context(piped), None, raw=True)
    if path.name.lower().endswith(ARCHIVE_SUFFIXES) and path.is_file():
        return describe_archive(path, resources)
    path, metadata = _pair(path)
    found = path.stat()
    if not stat.S_ISREG(found.st_mode) and not stat.S_ISFIFO(found.st_mode):
        raise InputError(f"{path} is not a regular file; give the path of a recording")
    file = resources.enter_context(path.open("rb"))
    if path.suffix.lower() == ".gz" or stat.S_ISFIFO(found.st_mode):
        if metadata:
            raise InputError(f"{path} has SigMF metadata, so it must be a plain file; unpack it")
        unpacked = gzip.GzipFile(fileobj=file) if path.suffix.lower() == ".gz" else file
        return Description(unpacked, None, raw=True)
    if not found.st_size:
        raise InputError(f"{path} is empty; give a recording that holds samples")
    if path.suffix.lower() == ".coco":
        raise InputError(f"{path} is URH's compressed format; save the signal as .complex")
    if path.suffix.lower() == ".sdriq":
        return describe_sdriq(str(path), file, found.st_size)
    is_wav = WAV_START.match(file.peek(12))
    if metadata is None:
        if is_wav or path.suffix.lower() == ".wav":
            return describe_wav(str(path), file, found.st_size)
        return Description(file, found.st_size, raw=True)
    if is_wav and not metadata.captures[0].header_bytes:
        wav = describe_wav(str(path), file, found.st_size)
        first, *later = metadata.captures
        first = dataclasses.replace(first, header_bytes=wav.captures[0].header_bytes)
        rate_hz = metadata.overall.sample_rate or wav.rate_hz
        return dataclasses.replace(wav, rate_hz=rate_hz, captures=(first, *later))
    return metadata.describe(file, found.st_size)
