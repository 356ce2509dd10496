"""One module for each use case. `Record` and the commands call these."""
