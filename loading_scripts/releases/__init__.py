"""Readers of the publishers' releases. They stand apart from the builders so that a run need not import `datasets`."""
