"""The database: an index of the text files that answers every query, and can always be made again from them."""
