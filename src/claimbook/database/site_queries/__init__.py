"""The queries that the site is rendered from. Each takes a connection from `snapshot.open_snapshot`."""
