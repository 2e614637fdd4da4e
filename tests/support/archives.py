"""Unpacks the recorded stores and clients."""

import tarfile


def unpack(archive, folder):
    with tarfile.open(archive) as opened:
        opened.extraction_filter = getattr(tarfile, "data_filter", None)  # it came with Python 3.11.4
        opened.extractall(folder)
