"""Services that add entries to a record or edit them."""
