"""The distance-dependent Chinese restaurant process and its mixture sampler."""
