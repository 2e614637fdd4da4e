"""From a file's bytes to the text that agents read and cite.

`needs_reader` tells documents from plain text. `read_text` decodes plain text in the caller's process. `ReaderPool`
reads any file, and renders pages, in processes of its own. `read_tree` also reads the files inside archives and
messages. A bad file never raises: its `Reading` has no text, and a warning that says why.

A reading depends only on the content, the lower-case suffix of the path and `ReaderSettings.version`, which together
make a cache key. Importing this package loads no document library.
"""

from towpath_store.reading.formats import HEAD_BYTES, needs_reader
from towpath_store.reading.pool import ReaderPool, shared_pool
from towpath_store.reading.result import Member, Reading, ReadWarning, Unreadable, summarize
from towpath_store.reading.settings import ReaderSettings
from towpath_store.reading.text import read_text
from towpath_store.reading.tree import read_tree

__all__ = [
    "HEAD_BYTES",
    "Member",
    "ReadWarning",
    "ReaderPool",
    "ReaderSettings",
    "Reading",
    "Unreadable",
    "needs_reader",
    "read_text",
    "read_tree",
    "shared_pool",
    "summarize",
]
