"""Whether two fingerprints show the same footage, and where.

Sizes are in grey levels, as in `Steps`. A *similarity* is 1 for equal motion and 0 for unrelated.
"""

import numpy as np
from numpy.typing import NDArray

from clipshard.media.scan.fingerprints import Steps
from .motion import FEWEST_MOVING_STEPS, LAG, STILL, dots, has_motion, motion_of

FEWEST_STEPS = LAG + FEWEST_MOVING_STEPS
_LOUD = 5.0  # motion counts up to this, so that one cut does not outweigh all else
# The similarity that is needed, by the steps that move: the fewer, the likelier is a coincidence.
_MOVING_STEPS, _NEEDED = (FEWEST_MOVING_STEPS, 8, 60), (0.93, 0.87, 0.82)
# Noise hides part of a slight motion, so less is needed of pictures that differ by next to nothing.
_CLOSE, _CLOSE_ALLOWANCE = 0.6, 0.06
_WORTH_A_LOOK = 0.65
_MOST_AT_ODDS = 0.15  # of the steps


def align(short: Steps, long: Steps) -> float | None:
    """The step of `long` at which `short` starts, or `None` if they are different footage.

    They must overlap by half of `short`, and agree for all the time that they overlap.
    """
    offset = _best_offset(motion_of(short), motion_of(long))
    if offset is None:
        return None
    places = np.arange(len(short)) + offset
    inside = (places > -0.5) & (places < len(long) - 0.5)
    places = places[inside].clip(0, len(long) - 1)
    before = np.minimum(places.astype(int), len(long) - 2)
    share = (places - before).astype(np.float32)[:, None]
    other = long[before] * (1 - share) + long[before + 1] * share
    return offset if len(other) >= FEWEST_STEPS and _agree(short[inside], other) else None


def _best_offset(short: Steps, long: Steps) -> float | None:
    """Where the motions are most similar, to a fraction of a step, if they are at all."""
    short, long = (each * _damping(dots(each, each))[:, None] for each in (short, long))
    spare = len(short) // 2
    offsets = np.arange(-spare, len(long) - len(short) + spare + 1)
    size = 1 << (len(long) + spare).bit_length()
    spectrum = np.einsum("ij,ij->j", np.fft.rfft(short.T, size).conj(), np.fft.rfft(long.T, size))
    products = np.fft.irfft(spectrum)[offsets]
    energies = _energy(short, -offsets, len(long)) + _energy(long, offsets, len(short))
    similarities = 2 * products / (energies + STILL**2)
    best = int(similarities.argmax())
    if similarities[best] < _WORTH_A_LOOK:
        return None
    if not 0 < best < len(offsets) - 1:
        return float(offsets[best])
    left, peak, right = similarities[best - 1 : best + 2]  # the top of a parabola through them
    return float(offsets[best] + (right - left) / (2 * (2 * peak - left - right)))


def _energy(motion: Steps, starts: NDArray[np.intp], length: int) -> NDArray[np.float64]:
    """Of each stretch of `length` steps, as far as it lies inside `motion`."""
    sums: NDArray[np.float64] = np.append(0, dots(motion, motion).cumsum(dtype=float))
    return sums.take(starts + length, mode="clip") - sums.take(starts, mode="clip")


def _damping(energies: Steps) -> Steps:
    return (_LOUD / np.sqrt(np.maximum(energies, _LOUD**2))).astype(np.float32)


def _agree(first: Steps, second: Steps) -> bool:
    motions = motion_of(first), motion_of(second)
    energies = np.stack([dots(each, each) for each in motions])
    products, energy, lesser = dots(*motions), energies.mean(axis=0), energies.min(axis=0)
    if not has_motion(lesser):
        return False
    moving = np.count_nonzero(lesser > STILL**2)
    weights = _damping(energy) ** 2
    similarity = (weights @ products) / (weights @ energy)
    gaps = np.sqrt(dots(first - second, first - second))[LAG // 2 : -LAG // 2]
    usual_gap = np.average(gaps, weights=weights * lesser)  # where there is motion
    needed = np.interp(moving, _MOVING_STEPS, _NEEDED) - _CLOSE_ALLOWANCE * (usual_gap < _CLOSE)
    spread = np.sqrt(first.var(axis=0).sum())
    if similarity < needed or usual_gap > 1.5 + 0.6 * spread:
        return False
    # An intro that both have must not speak for what follows it.
    moves_otherwise = (products < 0.3 * energy) & ((lesser > (2 * STILL) ** 2) | (energy > 1))
    looks_otherwise = gaps > 1 + 2 * usual_gap + np.sqrt(energy)
    return bool(np.mean(moves_otherwise | looks_otherwise) <= _MOST_AT_ODDS)
