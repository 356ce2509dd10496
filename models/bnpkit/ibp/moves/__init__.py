"""The MCMC moves for the IBP. `sweep` runs them in order."""
