"""The Chinese restaurant process and its mixture sampler."""
