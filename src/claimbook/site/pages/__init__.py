"""The data of each kind of page. The templates decide its appearance."""
