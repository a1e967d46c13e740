"""Draws points as shaded cubes, in NumPy, so pictures need neither a display nor OpenGL."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

_FACE_LIGHT = np.array([0.80, 0.64, 1.0])  # faces across x, y and z
_SPLATS_AT_ONCE = 1_000_000


@dataclass(frozen=True)
class Cubes:
    """Cubes of one size, hanging from the (N, 3) `tops`. `colours` is (N, 3) or (3,), from 0 to 1."""

    tops: np.ndarray
    colours: np.ndarray
    size: float


@dataclass(frozen=True, kw_only=True)
class Camera:
    """An orthographic view of `centre`."""

    axes: np.ndarray  # (3, 3): right, down and forward, as rows
    centre: np.ndarray
    pixels_per_metre: float
    shape: tuple[int, int]  # rows, columns

    @classmethod
    def framing(cls, points: np.ndarray, shape: tuple[int, int], heading: float, pitch: float) -> "Camera":
        """The closest view that holds the (N, 3) points; it looks along `heading` and `pitch` down (rad)."""
        right = np.array([np.sin(heading), -np.cos(heading), 0.0])
        forward = np.array([np.cos(heading) * np.cos(pitch), np.sin(heading) * np.cos(pitch), -np.sin(pitch)])
        axes = np.array([right, np.cross(forward, right), forward])
        seen = (points - points[0]) @ axes.T
        low, high = seen.min(axis=0), seen.max(axis=0)
        scale = float((np.array(shape[::-1]) / (high - low + 0.3)[:2]).min())
        return cls(axes=axes, centre=points[0] + (low + high) / 2 @ axes, pixels_per_metre=scale, shape=shape)

    def project(self, points: np.ndarray) -> np.ndarray:
        """(N, 3): column, row and depth, all in pixels."""
        middle = (self.shape[1] / 2, self.shape[0] / 2, 0)
        return (points - self.centre) @ self.axes.T * self.pixels_per_metre + middle


def render(groups: Sequence[Cubes], camera: Camera) -> np.ndarray:
    """The picture on white: (rows, columns, 3) uint8."""
    depth = np.full(camera.shape[0] * camera.shape[1], np.inf, np.float32)
    colour = np.ones((len(depth), 3), np.float32)
    for cubes in groups:
        _draw(cubes, camera, depth, colour)
    shaded = colour.reshape(*camera.shape, 3) * _occlusion(depth.reshape(camera.shape), camera)[..., None]
    return (255 * shaded).round().astype(np.uint8)


def _draw(cubes: Cubes, camera: Camera, depth: np.ndarray, colour: np.ndarray) -> None:
    sprite, light = _sprite(cubes.size, camera)
    centres = camera.project(cubes.tops - (0, 0, cubes.size / 2)).astype(np.float32)
    centres[:, :2] = centres[:, :2].round()
    colours = np.broadcast_to(cubes.colours, centres.shape)
    step = max(1, _SPLATS_AT_ONCE // len(sprite))
    for start in range(0, len(centres), step):
        columns, rows, depths = centres[start : start + step].T[:, :, None] + sprite.T[:, None, :]
        inside = (columns >= 0) & (columns < camera.shape[1]) & (rows >= 0) & (rows < camera.shape[0])
        splats = np.flatnonzero(inside)
        pixels, depths = (
            rows[inside].astype(int) * camera.shape[1] + columns[inside].astype(int),
            depths[inside],
        )
        np.minimum.at(depth, pixels, depths)
        nearest = depths == depth[pixels]
        cube, part = np.divmod(splats[nearest], len(sprite))
        colour[pixels[nearest]] = colours[start + cube] * light[part, None]


def _sprite(size: float, camera: Camera) -> tuple[np.ndarray, np.ndarray]:
    """The pixels of one cube, (K, 3) as column, row and depth, and their (K,) brightness."""
    half = size * camera.pixels_per_metre / 2 + 0.6  # A little more closes the cracks that rounding opens.
    reach = int(np.ceil(half * np.sqrt(3)))
    pixels = np.mgrid[-reach : reach + 1, -reach : reach + 1].reshape(2, -1).T
    forward = np.where(np.abs(camera.axes[2]) < 1e-9, 1e-9, camera.axes[2])
    crossings = (np.array([-half, half])[:, None, None] - pixels @ camera.axes[:2]) / forward
    entries, exits = crossings.min(axis=0), crossings.max(axis=0)
    hit = entries.max(axis=1) <= exits.min(axis=1)
    sprite = np.column_stack([pixels[hit], entries[hit].max(axis=1)])
    return sprite.astype(np.float32), _FACE_LIGHT[entries[hit].argmax(axis=1)]


def _occlusion(depth: np.ndarray, camera: Camera) -> np.ndarray:
    """Darkens what lies deeper than its surroundings, which sets overhangs off from the ground."""
    drawn = np.isfinite(depth)
    width = max(3, round(0.2 * camera.pixels_per_metre)) | 1
    filled = np.where(drawn, depth, 0)
    share = ndimage.uniform_filter(drawn.astype(np.float32), width)
    deeper = (
        filled - ndimage.uniform_filter(filled, width) / np.maximum(share, 1e-6)
    ) / camera.pixels_per_metre
    return np.where(drawn, 1 - np.clip(1.5 * deeper, 0, 0.35), 1)
