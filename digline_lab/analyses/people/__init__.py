"""People as the standard: a judge's agreement with them, and why the two have parted."""
