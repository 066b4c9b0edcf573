"""The logs of Inspect, the evaluation framework."""

from digline_lab.readers.inspect.reader import FORMAT, fetch, read, recognises

__all__ = ["FORMAT", "fetch", "read", "recognises"]
