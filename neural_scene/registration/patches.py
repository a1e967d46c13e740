"""Flat patches of the scene: the landmarks that frames are registered against.

A patch is measured once and never blended with later frames, so an error in their registration cannot feed
back into it. Like a `View`, patches lie in metres from the base, along the odometry's axes.
"""

import math

import numpy as np

from neural_scene.base.compiled import brief, compiled
from neural_scene.registration.view import View

PATCH = np.dtype(
    [
        ("centre", "f8", 3),
        ("normal", "f8", 3),  # towards the sensor
        ("radius", "f8"),
        ("thickness", "f8"),  # its points' deviation along the normal
        ("count", "f8"),  # of those points
        ("age", "f8"),  # at 1 it has stayed in place for long enough to be taken for part of the scene
        ("idle", "f8"),  # since it last fitted a frame; at 1 it is dropped
    ]
)
SIGHTING = np.dtype(
    [
        ("place", "f8", 3),  # the middle of the points that a frame has over a patch
        ("height", "f8"),  # of that, along the normal
        ("variance", "f8"),  # of the height; infinite where the frame shows no parallel surface
        ("is_pierced", "?"),  # Instead of such a surface, there are rays through the patch.
    ],
    align=True,
)

_RADII = (0.045, 0.07, 0.12, 0.2)  # metres
_FEWEST_TO_FIND, _FEWEST_TO_SEE = 8, 3  # points
_FLAT, _FLAT_FACING = 0.15, 0.25  # thickness over width; and more head-on, where range noise adds to it
_GRAZING = 0.1  # Range noise spreads one line of a LiDAR into a false plane that holds its rays.
_LEVEL = 0.85  # of a normal's z
_RECENT = 0.4  # of idleness; most patches that are idler have left the view
_DEPTH = 0.35  # metres along the normal in which a patch is looked for
_SHAPE_ERROR, _LEAST_ERROR = 0.25, 0.001  # no number of points averages these away: of the thickness; metres


@compiled
def find_patches(view: View, known: np.ndarray, tries: int) -> np.ndarray:
    """`known`, and new patches around up to `tries` seeds that none covers, each at its flattest radius."""
    patches, count = np.zeros(len(known) + tries, PATCH), len(known)
    for number in range(count):
        patches[number] = known[number]
    for seed in view.seeds[: 8 * tries]:
        x, y, z = view.points[0, seed], view.points[1, seed], view.points[2, seed]
        is_covered = False
        for patch in patches[:count]:
            c = patch.centre
            is_covered |= (c[0] - x) ** 2 + (c[1] - y) ** 2 + (c[2] - z) ** 2 < 2 * patch.radius**2
        if not is_covered and tries:
            count, tries = count + _fit_patch(view, seed, patches[count]), tries - 1
    return patches[:count]


@compiled
def _fit_patch(view: View, seed: int, patch: np.record) -> bool:
    points, flattest = view.points, 1.0
    for radius in _RADII:
        sums, moments = np.zeros(4), np.zeros((3, 3))
        for i in _between(points[0], points[0, seed], radius):
            d = points[0, i] - points[0, seed], points[1, i] - points[1, seed], points[2, i] - points[2, seed]
            if d[0] ** 2 + d[1] ** 2 + d[2] ** 2 < radius**2:
                sums[3] += 1
                for row in range(3):
                    sums[row] += d[row]
                    for column in range(3):
                        moments[row, column] += d[row] * d[column]
        if sums[3] < _FEWEST_TO_FIND:
            continue
        for row in range(3):
            for column in range(3):
                moments[row, column] -= sums[row] * sums[column] / sums[3]
        spreads, axes = np.linalg.eigh(moments)
        thickness, width = math.sqrt(abs(spreads[0]) / (sums[3] - 3)), math.sqrt(abs(spreads[1]) / sums[3])
        facing = distance = 0.0
        for axis in range(3):
            back = view.origins[axis, seed] - points[axis, seed]
            facing, distance = facing + back * axes[axis, 0], distance + back**2
        cosine = abs(facing) / math.sqrt(distance)
        flatness = (thickness + _LEAST_ERROR) / width / (_FLAT + _FLAT_FACING * cosine)
        if flatness < flattest and width > radius / 5 and cosine > _GRAZING:
            # The disc stays within the points, or it would overhang the next step.
            flattest, patch.radius, patch.thickness, patch.count = flatness, 1.8 * width, thickness, sums[3]
            for axis in range(3):
                patch.centre[axis] = points[axis, seed] + sums[axis] / sums[3]
                patch.normal[axis] = axes[axis, 0] * np.sign(facing)
    patch.age = patch.normal[2] > _LEVEL  # Ground does not walk about.
    return flattest < 1


@compiled
def sight(view: View, patches: np.ndarray) -> np.ndarray:
    """One `SIGHTING` for each patch."""
    sightings, near = np.zeros(len(patches), SIGHTING), np.empty((4, view.points.shape[1]))
    found = np.empty(view.points.shape[1], np.int32)
    for number in range(len(patches)):
        patch, sighting, count = patches[number], sightings[number], 0
        (cx, cy, cz), (nx, ny, nz) = patch.centre, patch.normal
        for i in _over(view, patch, found):
            x, y, z = view.points[0, i] - cx, view.points[1, i] - cy, view.points[2, i] - cz
            near[0, count], near[1, count], near[2, count], near[3, count] = x, y, z, x * nx + y * ny + z * nz
            ox, oy, oz = view.origins[0, i] - cx, view.origins[1, i] - cy, view.origins[2, i] - cz
            count += ox * nx + oy * ny + oz * nz > 0  # From behind, a sensor sees another surface.
        sighting.variance = np.inf
        if count >= _FEWEST_TO_SEE:
            _measure(patch, near[:, :count], sighting)
        if sighting.variance == np.inf and patch.age >= 1 and patch.idle < _RECENT:
            sighting.is_pierced = _rays_through(view, patch) >= _FEWEST_TO_SEE
    return sightings


@compiled
def _over(view: View, patch: np.record, found: np.ndarray) -> np.ndarray:
    """The points in the patch's cylinder, in `found`. No loop has a branch, so the first runs in lanes."""
    (cx, cy, cz), (nx, ny, nz), radius, count = patch.centre, patch.normal, patch.radius, 0
    slab = _between(view.points[0], cx, radius + _DEPTH * abs(nx))
    xs, ys, zs = view.points[0, slab.start :], view.points[1, slab.start :], view.points[2, slab.start :]
    for n in range(len(slab)):
        x, y, z = xs[n] - cx, ys[n] - cy, zs[n] - cz
        height = x * nx + y * ny + z * nz
        found[n] = (x * x + y * y + z * z - height**2 < radius**2) & (abs(height) < _DEPTH)
    for n in range(len(slab)):
        is_over, found[np.uint64(count)] = found[n], slab.start + n
        count += is_over
    return found[:count]


@compiled
def _measure(patch: np.record, near: np.ndarray, sighting: np.record) -> None:
    """From the points in a layer as thick as the patch, if most are. The others are of another surface."""
    middle, layer = np.median(near[3]), 3 * patch.thickness + 5 * _LEAST_ERROR
    count = x = y = z = height = squares = 0.0
    for i in range(near.shape[1]):
        if abs(near[3, i] - middle) < layer:
            count, x, y, z = count + 1, x + near[0, i], y + near[1, i], z + near[2, i]
            height, squares = height + near[3, i], squares + near[3, i] ** 2
    if count >= max(_FEWEST_TO_SEE, 0.7 * near.shape[1]):
        sighting.height = height / count
        for axis, total in enumerate((x, y, z)):
            sighting.place[axis] = patch.centre[axis] + total / count
        spread = max(squares / count - sighting.height**2, patch.thickness**2)
        sighting.variance = spread * (1 / count + 1 / patch.count + _SHAPE_ERROR**2) + _LEAST_ERROR**2


@compiled
def _rays_through(view: View, patch: np.record) -> int:
    (cx, cy, cz), (nx, ny, nz), count = patch.centre, patch.normal, 0
    for i in range(0, view.points.shape[1], 2):
        x, y, z = view.points[0, i] - cx, view.points[1, i] - cy, view.points[2, i] - cz
        behind = -(x * nx + y * ny + z * nz)
        if behind > _DEPTH / 2:
            ox, oy, oz = view.origins[0, i] - cx, view.origins[1, i] - cy, view.origins[2, i] - cz
            ahead = ox * nx + oy * ny + oz * nz
            aside = (x * ahead + ox * behind) ** 2 + (y * ahead + oy * behind) ** 2
            aside += (z * ahead + oz * behind) ** 2
            count += ahead > 0 and aside < (patch.radius * (ahead + behind)) ** 2
    return count


@compiled
def _between(values: np.ndarray, middle: float, reach: float) -> range:
    return range(np.searchsorted(values, middle - reach), np.searchsorted(values, middle + reach))


@brief
def moved(patches: np.ndarray, error: np.ndarray) -> np.ndarray:
    """The patches as a base sees them that is off by `error`: (6,), a shift and a rotation vector."""
    u, v, w = error[3], error[4], error[5]
    angle, placed = math.sqrt(u * u + v * v + w * w + 1e-24), patches.copy()
    sine, versine = math.sin(angle) / angle, (1 - math.cos(angle)) / angle**2
    for patch in placed:
        for axis in range(3):
            patch.centre[axis] -= error[axis]
        for vector in (patch.centre, patch.normal):  # by Rodrigues' formula
            x, y, z = vector[0], vector[1], vector[2]
            a, b, c = y * w - z * v, z * u - x * w, x * v - y * u
            vector[0] += sine * a + versine * (b * w - c * v)
            vector[1] += sine * b + versine * (c * u - a * w)
            vector[2] += sine * c + versine * (a * v - b * u)
    return placed
