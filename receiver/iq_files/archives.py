"""Opens the recording inside a SigMF archive, without unpacking it."""

import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Callable
from contextlib import ExitStack
from io import BufferedIOBase
from pathlib import Path, PurePosixPath
from typing import IO, Any, cast

from receiver.errors import InputError
from receiver.iq_files.description import Description
from receiver.iq_files.formats import DATA_SUFFIX, META_SUFFIX
from receiver.iq_files.sigmf_meta import read_metadata

ARCHIVE_SUFFIXES = (".sigmf", ".sigmf.gz", ".sigmf.xz", ".sigmf.zip", ".sigmf.tar", ".sigmf.tar.gz")
#: How reading a damaged archive or compressed file fails.
DAMAGE = (OSError, EOFError, tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError)
_MOST_MEMBERS = 10_000


def _members(
    path: Path, resources: ExitStack
) -> tuple[dict[str, tuple[Any, int]], Callable[[Any], Any]]:
    """Each file's entry and size by name, and what opens an entry."""
    if path.suffix.lower() == ".zip":
        zipped = resources.enter_context(zipfile.ZipFile(path))
        return {i.filename: (i, i.file_size) for i in zipped.infolist()}, zipped.open
    tar = resources.enter_context(tarfile.open(path))  # noqa: SIM115
    members = {}
    for count, member in enumerate(tar):
        if count == _MOST_MEMBERS:
            raise InputError(f"{path} holds over {_MOST_MEMBERS:,} files; unpack the recording")
        if member.isfile():
            members[member.name] = member, member.size
    return members, tar.extractfile


def describe_archive(path: Path, resources: ExitStack) -> Description:
    try:
        members, open_entry = _members(path, resources)
        # macOS adds a ._ file for each real one.
        metas = [
            name
            for name in map(PurePosixPath, members)
            if name.suffix.lower() == META_SUFFIX and not name.name.startswith("._")
        ]
        if len(metas) != 1:
            raise InputError(
                f"{path} holds {len(metas)} SigMF recordings; unpack it and name one .sigmf-meta"
            )
        by_path = {PurePosixPath(name): member for name, member in members.items()}
        entry, size = by_path[metas[0]]
        with cast(IO[bytes], open_entry(entry)) as file:
            metadata = read_metadata(f"{path}'s metadata", file, size)
        data = metas[0].parent / (metadata.overall.dataset or metas[0].stem + DATA_SUFFIX)
        usual = (metas[0].with_suffix(suffix) for suffix in (DATA_SUFFIX, DATA_SUFFIX.upper()))
        found = next(filter(None, map(by_path.get, (data, *usual))), None)
        if found is None:
            raise InputError(f"{path} holds metadata without samples; add {data.name!r:.80}")
        entry, size = found
        samples: BufferedIOBase = resources.enter_context(open_entry(entry))
    # zipfile raises these two for encryption and for compression that it lacks.
    except (*DAMAGE, RuntimeError, UnicodeError) as error:
        cause = str(error).partition("\n")[0].rstrip(":")
        raise InputError(f"{path} is not a readable SigMF archive: {cause:.150}") from None
    return metadata.describe(samples, size)
