"""Input keys, and the current fingerprint of each input that evidence can name."""
