"""The MCMC moves for the dependent IBP. `sweep` runs them in order."""
