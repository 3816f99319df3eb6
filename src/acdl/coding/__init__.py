"""Arrays in, codes out. Internal: the public coders are exported by `acdl`."""
