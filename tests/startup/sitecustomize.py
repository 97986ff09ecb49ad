"""Python runs this at the start of each process that a test starts, Ray's workers included."""

import gc

# Most of them do little but import, and a seventh of that would go to collecting no garbage.
gc.set_threshold(100_000)
