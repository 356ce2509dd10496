"""Write piano.csv from the recording named on the command line. Needs `pip install soundfile`."""

import sys
from importlib import import_module
from pathlib import Path

import numpy as np

FRAMES, BINS, WINDOW, HOP = 120, 161, 2048, 1024
FLOOR = 90.0  # decibels below the loudest bin


def spectrogram(recording: str) -> np.ndarray:
    """Frames × bins, in decibels above the floor."""
    stereo, _ = import_module("soundfile").read(recording)
    frames = np.lib.stride_tricks.sliding_window_view(stereo.mean(axis=1), WINDOW)[::HOP][:FRAMES]
    size = np.abs(np.fft.rfft(frames * np.hanning(WINDOW)))[:, :BINS]
    return np.asarray(np.maximum(20 * np.log10(size / size.max()) + FLOOR, 0.0))


if __name__ == "__main__":
    np.savetxt(Path(__file__).with_name("piano.csv"), spectrogram(sys.argv[1]), fmt="%.1f", delimiter=",")
