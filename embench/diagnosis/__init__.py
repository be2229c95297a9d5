"""`embench diagnose`: the controls that fit a benchmark, and what they show. docs/diagnose.md gives the method."""
