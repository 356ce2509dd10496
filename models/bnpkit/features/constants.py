"""The integer that identifies each likelihood in compiled code, and the index of each of its parameters."""

GAUSSIAN, EXPONENTIAL, DETECTION = 0, 1, 2

NOISE, SCALE = 0, 1
FALSE_ALARM, MISS, DENSITY = 0, 1, 2
