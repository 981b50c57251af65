"""The entry point of `python3 -m cuckoo_gate`."""

import sys

from .cli import main

sys.exit(main())
