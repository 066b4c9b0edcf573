"""``python -m digline_lab``: the same as ``digline-lab``."""

import sys

from digline_lab.cli import main

sys.exit(main())
