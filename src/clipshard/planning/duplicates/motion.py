"""What moves in a fingerprint."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from clipshard.media.scan.fingerprints import Steps

LAG = 2  # steps
FEWEST_MOVING_STEPS = 2
# Grey levels of motion that encoding alone can cause: all the time, and now and then.
STILL, _PULSE = 0.15, 1.5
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


def has_motion(energies: Steps) -> bool:
    """Whether motions of these squared lengths are clear, or else slight but lasting.

    An encoder's key frames make a still picture pulse, and alike in each video of that picture.
    """
    clear, slight = (np.count_nonzero(energies > size**2) for size in (_PULSE, STILL))
    is_lasting = slight >= max(FEWEST_MOVING_STEPS, 2 / 3 * len(energies))
    return bool(clear >= FEWEST_MOVING_STEPS or is_lasting)


def interpolate(steps: Steps, places: NDArray[np.floating[Any]]) -> Steps:
    """The rows at fractional `places`. The first and the last stand for what is beyond them."""
    places = places.clip(0, len(steps) - 1)
    before = places.astype(int)
    earlier, later = steps[before], steps.take(before + 1, axis=0, mode="clip")
    between: Steps = earlier + ((later - earlier).T * (places - before).astype(np.float32)).T
    return between


def dots(first: Steps, second: Steps) -> Steps:
    """The dot product of each pair of rows."""
    products: Steps = np.einsum("ij,ij->i", first, second)
    return products
