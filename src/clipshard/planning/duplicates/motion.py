"""What moves in a fingerprint."""

import numpy as np

from clipshard.media.scan.fingerprints import Steps

LAG = 2  # steps
STILL = 0.15  # grey levels of motion that encoding alone can cause
_BLANK = 1.0  # grey levels of contrast


def motion_of(steps: Steps, lag: int = LAG) -> Steps:
    """The change from each step to the one `lag` later, but for that of the whole picture's light.

    Flicker and fades are the same in all of a fixed camera's recordings.
    """
    change, picture = steps[lag:] - steps[:-lag], (steps[lag:] + steps[:-lag]) / 2
    contrast = dots(picture, picture)
    change -= (dots(change, picture) / np.maximum(contrast, _BLANK**2))[:, None] * picture
    change[contrast < _BLANK**2] = 0  # noise, in a black video
    return change


def dots(first: Steps, second: Steps) -> Steps:
    """The dot product of each pair of rows."""
    products: Steps = np.einsum("ij,ij->i", first, second)
    return products
