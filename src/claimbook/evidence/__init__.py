"""The evidence format: one JSON file for each run of a check."""
