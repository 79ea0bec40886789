"""Loads in which a process that takes too much memory dies."""

import os
import resource
from pathlib import Path

from harness import LANDFS, flags, landfs


def load_capped(source, megabytes, status=0, **options):
    """ASan reserves terabytes of addresses and has overheads of its own, so it watches resident memory instead."""
    if b"__asan_init" in Path(LANDFS).read_bytes():
        limit = f"{os.environ['ASAN_OPTIONS']}:quarantine_size_mb=16:hard_rss_limit_mb={2 * megabytes}"
        cap = {"env": {**os.environ, "ASAN_OPTIONS": limit}}
    else:
        cap = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_DATA, (megabytes << 20,) * 2)}
    settings = flags({"settle": 0, "threads": 2, **options})
    return landfs("load", source.dir, source.table, "--state", source.state, *settings, status=status, **cap)
