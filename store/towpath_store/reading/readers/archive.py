"""ZIP archives. The text is a list of the members."""

import io
import lzma
import re
import stat
import zipfile
import zlib
from contextlib import suppress

from towpath_store.reading.output import ENCRYPTED, Output

FOLDER_METADATA = re.compile(r"__MACOSX/|(.*/)?\.DS_Store$")
"""What macOS adds to an archive by itself."""
IS_ENCRYPTED, HAS_UTF8_NAME = 0x1, 0x800


def read_zip(content: bytes, output: Output) -> None:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        entries = [each for each in archive.infolist() if not (each.is_dir() or FOLDER_METADATA.match(each.filename))]
        output.check_unpacked(sum(entry.file_size for entry in entries), len(entries))
        for entry in entries:
            name = _name(entry)
            if entry.flag_bits & IS_ENCRYPTED:
                output.warn("encrypted", ENCRYPTED, name)
            elif stat.S_ISLNK(entry.external_attr >> 16):
                output.warn("attachment", "A symbolic link was not followed.", name)
            else:
                _unpack(archive, entry, name, output)


def _unpack(archive: zipfile.ZipFile, entry: zipfile.ZipInfo, name: str, output: Output) -> None:
    try:
        with archive.open(entry) as stream:
            content = stream.read(entry.file_size + 1)  # With no size, all is inflated, whatever the entry claims.
    except NotImplementedError:
        output.warn("unsupported", "Its method of compression is not read.", name)
    except (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, OSError):
        output.warn("damaged", "Damaged, and not read.", name)
    else:
        output.write(f"[File: {output.add_member(name, content)}]")


def _name(entry: zipfile.ZipInfo) -> str:
    """macOS and Info-ZIP write names in UTF-8 without setting the flag that says so."""
    if not entry.flag_bits & HAS_UTF8_NAME:
        with suppress(UnicodeError):
            return entry.filename.encode("cp437").decode()
    return entry.filename
