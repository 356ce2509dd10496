"""The MCMC moves for the correlated feature models. `sweep` runs them in order."""
