"""Keep the bulky columns of a very large load in temporary files instead of in memory.

Ids and references take most of a history's bytes and are seldom read. Parked, they are still
ordinary Arrow arrays, and the system reads their pages in when something looks.
"""

from __future__ import annotations

import mmap
import tempfile
import weakref
from collections.abc import Mapping

import pyarrow as pa

ROWS_IN_MEMORY = 2_500_000  # of one load; what follows them is parked
_MAPS: weakref.WeakSet[mmap.mmap] = weakref.WeakSet()


def park(arrays: Mapping[str, pa.Array]) -> dict[str, pa.Array]:
    """Return equal arrays that live in a nameless file, which goes when they do."""
    batch = pa.record_batch(dict(arrays))
    with tempfile.TemporaryFile() as file:
        with pa.ipc.new_stream(file, batch.schema) as writer:
            writer.write_batch(batch)
        file.flush()
        mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    _MAPS.add(mapped)
    parked = pa.ipc.open_stream(pa.py_buffer(mapped)).read_next_batch()
    return dict(zip(parked.column_names, parked.columns, strict=True))


def release() -> None:
    """Give back the pages that a pass over parked columns read in."""
    for mapped in list(_MAPS) if hasattr(mmap, "MADV_DONTNEED") else ():
        mapped.madvise(mmap.MADV_DONTNEED)
