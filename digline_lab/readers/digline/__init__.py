"""digline's stores and run documents."""

from digline_lab.readers.digline.reader import FORMAT, fetch, read, recognises, store_files

__all__ = ["FORMAT", "fetch", "read", "recognises", "store_files"]
