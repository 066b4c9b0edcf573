"""Readers: each turns one format into the tables of `digline_lab.schema`."""
