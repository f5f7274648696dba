"""Whether two fingerprints show the same footage, and where.

Sizes are in grey levels, as in `Steps`. A *similarity* is 1 for equal motion and 0 for unrelated.
"""

import math

import numpy as np
from numpy.typing import NDArray

from clipshard.media.scan.fingerprints import Steps
from .motion import FEWEST_MOVING_STEPS, LAG, STILL, dots, has_motion, interpolate, motion_of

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
    offset = _best_offset(short, long)
    if offset is None:
        return None
    whole = round(offset)
    shared = np.arange(max(0, -whole), min(len(short), len(long) - whole))
    # Interpolation blurs fast motion, so each is moved half of the way, and both are blurred alike.
    half = (offset - whole) / 2
    first, second = interpolate(short, shared - half), interpolate(long, shared + whole + half)
    return offset if len(shared) >= FEWEST_STEPS and _agree(first, second) else None


def _best_offset(short: Steps, long: Steps) -> float | None:
    """Where the motions are most similar, to a fraction of a step, if they are at all."""
    spare = (len(short) - LAG) // 2
    offsets = np.arange(-spare, len(long) - len(short) + spare + 1)
    similarities = _similarities(motion_of(short), motion_of(long), offsets)
    if similarities.max() < _WORTH_A_LOOK:
        return None
    around = np.pad(similarities, 1, "reflect")
    peaks = np.flatnonzero(similarities >= np.maximum(around[:-2], around[2:]).clip(_WORTH_A_LOOK))
    # A motion that repeats, as a clock's does, fits in several places: the pictures tell which.
    misfits = _gaps(short, long, offsets[peaks]) / _most_gap(short)
    best = peaks[np.argmax(similarities[peaks] - misfits / 2)]
    return float(offsets[best] + _top(*around[best : best + 3]))


def _top(left: float, peak: float, right: float) -> float:
    """Where a cosine through three neighbouring values is highest, in steps from the middle one."""
    pitch = math.acos(np.clip((left + right) / (2 * peak), -0.999, 0.999))
    return math.atan2(right - left, 2 * peak * math.sin(pitch)) / pitch


def _similarities(short: Steps, long: Steps, offsets: NDArray[np.intp]) -> NDArray[np.float64]:
    """Of two motions, with `short` starting at each offset in `long`."""
    short, long = (each * _damping(dots(each, each))[:, None] for each in (short, long))
    size = 1 << (len(long) + len(short) // 2).bit_length()
    spectrum = np.einsum("ij,ij->j", np.fft.rfft(short.T, size).conj(), np.fft.rfft(long.T, size))
    energies = _energy(short, -offsets, len(long)) + _energy(long, offsets, len(short))
    return 2 * np.fft.irfft(spectrum)[offsets] / (energies + STILL**2)


def _energy(motion: Steps, starts: NDArray[np.intp], length: int) -> NDArray[np.float64]:
    """Of each stretch of `length` steps, as far as it lies inside `motion`."""
    sums: NDArray[np.float64] = np.append(0, dots(motion, motion).cumsum(dtype=float))
    return sums.take(starts + length, mode="clip") - sums.take(starts, mode="clip")


def _gaps(short: Steps, long: Steps, offsets: NDArray[np.intp]) -> Steps:
    """How far apart the pictures are at each offset, by a few steps of the overlap."""
    last = np.minimum(len(short), len(long) - offsets) - 1
    places = np.linspace((-offsets).clip(0), last, 8, dtype=int)
    gaps: Steps = np.linalg.norm(short[places] - long[places + offsets], axis=2).mean(axis=0)
    return gaps


def _spread(steps: Steps) -> float:
    """How far its pictures are from their mean."""
    return float(np.sqrt(steps.var(axis=0).sum()))


def _most_gap(steps: Steps) -> float:
    """How far a copy's pictures may be from these."""
    return 1.5 + 0.5 * _spread(steps)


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
    weights[[0, -1]] /= 4  # a video's first and last steps see only part of their time
    similarity = (weights @ products) / (weights @ energy)
    differences = (first - second)[LAG // 2 : -LAG // 2]
    gaps = np.linalg.norm(differences, axis=1)
    usual_gap = np.average(gaps, weights=weights * lesser)  # where there is motion
    needed = np.interp(moving, _MOVING_STEPS, _NEEDED) - _CLOSE_ALLOWANCE * (usual_gap < _CLOSE)
    if similarity < needed or usual_gap > _most_gap(first):
        return False
    # A copy differs in much the same way throughout, but for what its timing blurs. What follows
    # the same path a little faster, or a little to one side, differs wherever it is.
    drifts = np.linalg.norm(differences - np.median(differences, axis=0), axis=1)
    if np.median(drifts - 0.2 * np.sqrt(energy)) > 0.5 + 0.1 * _spread(first):
        return False
    # An intro that both have must not speak for what follows it.
    moves_otherwise = (products < 0.3 * energy) & ((lesser > (2 * STILL) ** 2) | (energy > 1))
    looks_otherwise = gaps > 1 + 2 * usual_gap + np.sqrt(energy)
    return bool(np.mean(moves_otherwise | looks_otherwise) <= _MOST_AT_ODDS)
