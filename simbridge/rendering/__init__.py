"""Anti-aliased software renderer for the road scene."""

import os

# Importing pygame otherwise prints a banner to stdout, which would corrupt JSON output.
os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
