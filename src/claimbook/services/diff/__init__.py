"""Compare what two revisions of a record say about its claims."""
