"""Tables of scored rows: one parser for each format, and one normaliser for them all."""
