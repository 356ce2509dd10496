"""Features that follow Markov chains in time."""
