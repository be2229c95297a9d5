"""A digest of embench's own code, so that nothing which other code has worked out is taken for up to date."""

import functools
import sys
from importlib import resources
from pathlib import Path

import numpy as np
import xxhash


@functools.cache
def code_digest() -> str:
    """It covers the package's files, as they were at the first call, and the versions of Python and NumPy."""
    state = xxhash.xxh3_128(f"{sys.version} {np.__version__}".encode())
    for package in ("embench", "embench.metrics"):  # In a checkout, metrics/ lies beside the package.
        for path in sorted(Path(str(resources.files(package))).rglob("*.*")):
            if path.is_file() and "__pycache__" not in path.parts:
                state.update(path.read_bytes())
    return state.hexdigest()
