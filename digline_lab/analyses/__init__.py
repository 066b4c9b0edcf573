"""The questions an analyst asks of a history, each with its result."""
