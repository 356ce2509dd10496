"""Running tasks on the workers of a Dask scheduler."""
