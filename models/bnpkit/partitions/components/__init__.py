"""The mixture likelihoods: for each, a class that binds it to data, and its compiled cluster statistics."""
