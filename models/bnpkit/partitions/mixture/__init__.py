"""The state, likelihood interface and sampler base class that the CRP and ddCRP mixtures share."""
