"""One robust Kalman update: the pose's error, from a prior and from the patches that a frame shows."""

from typing import NamedTuple

import numpy as np

from neural_scene.base.compiled import brief, compiled, inlined
from neural_scene.registration.patches import moved, sight
from neural_scene.registration.view import View

_GATE = 4.0  # deviations, beyond which a sighting has no weight
_NARROWING = (1.0, 0.1, 0.0)  # the share of the prior's variance that each round adds to the gate
_INDEPENDENT = 0.25  # of a sighting's information: patches overlap, and their errors outlast a frame
_CONSTRAINED = 4.0  # A direction needs this many times the information that the normals' noise would fake.
_FITS, _CHANGED = 0.01, 0.05  # metres by which a patch is off, beyond its noise
_RESIGHT = 0.03  # metres or radians of correction, after which other points lie over the patches


class Fit(NamedTuple):
    error: np.ndarray  # (6,) shift and rotation vector about the base that put the frame on the patches
    covariance: np.ndarray  # (6, 6) of that
    noise: np.ndarray  # (6,) the part of its variances that the sightings' own errors cause
    fitting: np.ndarray  # For each patch: the frame shows it in its place,
    missed: np.ndarray  # or it is of age and the frame shows otherwise,
    risen: np.ndarray  # with a surface well in front of it,
    sunk: np.ndarray  # or well behind it.


def fit_frame(view: View, patches: np.ndarray, guess: np.ndarray, prior: np.ndarray, slack: float) -> Fit:
    """`guess` (6,) and `prior` (6, 6) are the error's mean and covariance before the frame is seen.

    A patch that is off by `slack` metres more than usual still fits.
    """
    error, solution = guess, np.empty((2, 6, 6))
    for _ in range(2):
        start, placed = error, moved(patches, error) if error.any() else patches
        error, off = np.empty(6), np.empty(len(patches))
        _solve(error, solution, off, placed, sight(view, placed), guess - start, prior, slack)
        error += guess
        if np.abs(error - start).max() < _RESIGHT:
            break
    covariance, known = solution[0], np.where(patches["age"] >= 1, off, 0)
    noise = np.diag(covariance @ solution[1] @ covariance)
    return Fit(
        error, covariance, noise, abs(off) < _FITS, abs(known) > _FITS, known > _CHANGED, known < -_CHANGED
    )


@brief
def _solve(
    change: np.ndarray,
    matrices: np.ndarray,
    off: np.ndarray,
    patches: np.ndarray,
    sightings: np.ndarray,
    to_guess: np.ndarray,
    prior: np.ndarray,
    slack: float,
) -> None:
    """Fill in the error's change from the guess; its covariance, and the sightings' information; and how
    far each patch is off. The patches were sighted `to_guess` short of the guess."""
    seen = np.flatnonzero(sightings["variance"] < np.inf)
    (variance, weights, doubt, at_guess), slopes = np.empty((4, len(seen))), np.empty((len(seen), 6))
    spread, wobble = np.zeros((3, 3)), 0.0
    for n, number in enumerate(seen):
        patch, sighting = patches[number], sightings[number]
        _fill_slopes(slopes[n], sighting.place, patch.normal)
        variance[n], weights[n] = sighting.variance, _INDEPENDENT * (patch.age >= 1) / sighting.variance
        at_guess[n], doubt[n] = sighting.height + _dot(slopes[n], to_guess), 0
        for row in range(6):
            doubt[n] += slopes[n, row] * _dot(prior[row], slopes[n])
        weight = weights[n] * _tukey(at_guess[n], variance[n] + doubt[n])
        _add_outer(spread, patch.normal, weight)
        wobble += weight * (2 * patch.thickness / patch.radius) ** 2 * (1 / patch.count + 0.03)

    fixed, normal = _constrained(spread, wobble), np.empty(3)
    for n, number in enumerate(seen):
        for axis in range(3):
            normal[axis] = _dot(fixed[axis], patches[number].normal)
        _fill_slopes(slopes[n], sightings[number].place, normal)
    stiffness, change[:] = np.linalg.inv(prior), 0
    for share in _NARROWING:
        information, pull = np.zeros((6, 6)), np.zeros(6)
        for n in range(len(seen)):
            weight = weights[n] * _tukey(
                at_guess[n] + _dot(slopes[n], change), variance[n] + share * doubt[n]
            )
            _add_outer(information, slopes[n], weight)
            for row in range(6):
                pull[row] -= weight * at_guess[n] * slopes[n, row]
        matrices[0], matrices[1] = np.linalg.inv(stiffness + information), information
        for row in range(6):
            change[row] = _dot(matrices[0, row], pull)

    for n in range(len(off)):
        off[n] = -np.inf if sightings[n].is_pierced else np.nan
    for n, number in enumerate(seen):
        residual = at_guess[n] + _dot(slopes[n], change)
        off[number] = np.sign(residual) * max(abs(residual) - 3 * np.sqrt(variance[n]) - slack, 0)


@compiled
def _constrained(spread: np.ndarray, wobble: float) -> np.ndarray:
    """(3, 3) that projects onto the directions which the normals fix. A floor alone fixes only one."""
    (information, directions), projection = np.linalg.eigh(spread), np.zeros((3, 3))
    for n in range(3):
        _add_outer(projection, directions[:, n], information[n] > _CONSTRAINED * wobble)
    return projection


@inlined
def _fill_slopes(slopes: np.ndarray, place: np.ndarray, normal: np.ndarray) -> None:
    """(6,): how a sighting's height changes with the error."""
    for axis in range(3):
        first, second = (axis + 1) % 3, (axis + 2) % 3
        slopes[axis] = normal[axis]
        slopes[3 + axis] = place[first] * normal[second] - place[second] * normal[first]


@inlined
def _tukey(residual: float, variance: float) -> float:
    return max(1 - residual**2 / (_GATE**2 * variance), 0) ** 2


@inlined
def _dot(first: np.ndarray, second: np.ndarray) -> float:
    """For so few numbers, BLAS takes longer to call than this to run."""
    total = 0.0
    for n in range(len(first)):
        total += first[n] * second[n]
    return total


@inlined
def _add_outer(total: np.ndarray, vector: np.ndarray, weight: float) -> None:
    for row in range(len(vector)):
        for column in range(len(vector)):
            total[row, column] += weight * vector[row] * vector[column]
