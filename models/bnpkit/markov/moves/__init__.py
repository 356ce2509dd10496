"""The MCMC moves for features that follow Markov chains. `sweep` runs them in order."""
