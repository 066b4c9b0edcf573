"""promptfoo's results, as ``promptfoo eval -o results.json`` writes them."""

from digline_lab.readers.promptfoo.reader import FORMAT, fetch, read, recognises

__all__ = ["FORMAT", "fetch", "read", "recognises"]
