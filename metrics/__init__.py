"""The `evaluate` modules, each beside the numpy-only arithmetic that the command line also calls."""
