"""The likelihoods, data structures and sampler base class that all feature models share."""
