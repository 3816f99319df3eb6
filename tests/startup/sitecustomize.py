"""Run by every process that the tests start, which mostly imports libraries and then exits.

Collecting garbage among the libraries' many objects would take a third of that time.
"""

import atexit
import gc

gc.set_threshold(50_000)
atexit.register(gc.freeze)
