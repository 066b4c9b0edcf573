"""Keep the bulky columns of a very large load in temporary files instead of in memory.

Ids and references take most of a history's bytes and are seldom read. Parked, they are still
ordinary Arrow arrays, and the system reads their pages in when something looks.
"""

from __future__ import annotations

import mmap
import tempfile
import weakref
from collections.abc import Sequence

import pyarrow as pa

ROWS_IN_MEMORY = 2_500_000  # a larger load is parked
ROWS_PER_FILE = 500_000  # at least, since each file stays open
_MAPS: weakref.WeakSet[mmap.mmap] = weakref.WeakSet()


def park(arrays: Sequence[pa.Array]) -> list[pa.Array]:
    """Return equal arrays that live in one nameless file, which goes when they do."""
    with tempfile.TemporaryFile() as file:
        for batch in (pa.record_batch({"parked": array}) for array in arrays):
            with pa.ipc.new_stream(file, batch.schema) as writer:
                writer.write_batch(batch)
        file.flush()
        mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    _MAPS.add(mapped)
    streams = pa.BufferReader(pa.py_buffer(mapped))
    return [pa.ipc.open_stream(streams).read_all()[0].chunk(0) for _ in arrays]


def settle() -> None:
    """Give back what reading and merging freed, which the allocators would otherwise keep."""
    release()
    pa.default_memory_pool().release_unused()
    pa.system_memory_pool().release_unused()


def release() -> None:
    """Give back the pages that a pass over parked columns read in."""
    for mapped in list(_MAPS) if hasattr(mmap, "MADV_DONTNEED") else ():
        mapped.madvise(mmap.MADV_DONTNEED)
