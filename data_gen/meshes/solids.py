"""Make closed, outward-facing solids of any triangles, since truth needs an inside and an outside."""

import numpy as np
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components

from data_gen.geometry.columns import Columns
from data_gen.geometry.shapes import normals

_WELD = 1e-5
_SHEET_THICKNESS = 0.03
_GROUND_DEPTH = 8.0


def solidify(triangles: np.ndarray) -> np.ndarray:
    """(M, 3, 3) solids. An open part is capped underneath, filled down as ground, or given a thickness."""
    _, first, faces = np.unique(
        np.rint(triangles.reshape(-1, 3) / _WELD).astype(np.int64),
        axis=0,
        return_index=True,
        return_inverse=True,
    )
    vertices, faces = triangles.reshape(-1, 3)[first], faces.reshape(-1, 3)
    faces = faces[(faces != np.roll(faces, 1, axis=1)).all(axis=1)]
    footprint = float(np.prod(np.ptp(vertices, axis=0)[:2]))
    solids = [_closed(vertices, part, footprint) for part in _parts(faces)]
    volumes = np.array([_volume(solid) for solid in solids])
    if volumes.sum() < 0:
        solids, volumes = [solid[:, ::-1] for solid in solids], -volumes
    outward = [solid for solid, volume in zip(solids, volumes, strict=True) if volume >= 0]
    inward = [solid for solid, volume in zip(solids, volumes, strict=True) if volume < 0]
    # A part that faces inward is a cavity if it lies within the others, and otherwise is inside out.
    columns = Columns(np.concatenate(outward), vertices.min(axis=0), vertices.max(axis=0))
    turned = [
        solid if columns.probe(solid.reshape(-1, 3)).inside.all() else solid[:, ::-1] for solid in inward
    ]
    return np.concatenate(outward + turned)


def _parts(faces: np.ndarray) -> list[np.ndarray]:
    edges, size = _edges(faces), faces.max() + 1
    graph = coo_matrix((np.ones(len(edges), bool), edges.T), (size, size))
    labels = connected_components(graph, directed=False)[1][faces[:, 0]]
    order = np.argsort(labels, kind="stable")
    return np.split(faces[order], np.flatnonzero(np.diff(labels[order])) + 1)


def _edges(faces: np.ndarray) -> np.ndarray:
    return faces[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2)


def _keys(edges: np.ndarray) -> np.ndarray:
    """One number for an edge, whichever way it runs."""
    return edges.min(axis=1).astype(np.int64) << 32 | edges.max(axis=1)


def _rim(faces: np.ndarray) -> np.ndarray:
    """(E, 2) the edges along which no other face runs the opposite way."""
    edges = _edges(faces)
    keys, which = np.unique(_keys(edges), return_inverse=True)
    surplus = np.bincount(which, np.sign(edges[:, 1] - edges[:, 0])).astype(int)
    pairs = np.column_stack([keys >> 32, keys & 0xFFFFFFFF])
    return np.repeat(np.where(surplus[:, None] > 0, pairs, pairs[:, ::-1]), np.abs(surplus), axis=0)


def _wound_alike(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """Turn faces over until neighbours agree, keeping the side that most of the area had."""
    edges, count = _edges(faces), len(faces)
    order = np.argsort(_keys(edges), kind="stable")
    _, starts, users = np.unique(_keys(edges)[order], return_index=True, return_counts=True)
    one, other = order[starts[users == 2]], order[starts[users == 2] + 1]
    # Each face is two nodes, as it is and turned over; a node is linked to the neighbours that agree with it.
    clash = (edges[one, 0] == edges[other, 0]) * count
    links = np.r_[one // 3, one // 3 + count], np.r_[other // 3 + clash, other // 3 + count - clash]
    graph = coo_matrix((np.ones(len(links[0]), bool), links), (2 * count, 2 * count))
    kept, turned = connected_components(graph, directed=False)[1].reshape(2, count)
    areas = np.bincount(kept, np.linalg.norm(normals(vertices[faces]), axis=1), 2 * count)
    turn = (areas[turned] > areas[kept]) | ((areas[turned] == areas[kept]) & (turned < kept))
    return np.where(turn[:, None], faces[:, ::-1], faces)


def _volume(solid: np.ndarray) -> float:
    return round(float(np.sum((solid[:, 0] - solid[0, 0]) * normals(solid))) / 6, 9)


def _closed(vertices: np.ndarray, faces: np.ndarray, footprint: float) -> np.ndarray:
    used, faces = np.unique(faces, return_inverse=True)
    vertices, faces = vertices[used], faces.reshape(-1, 3)
    if not len(_rim(faces)) and _volume(vertices[faces]):
        return vertices[faces]
    # A sheet may be drawn twice, once for each side.
    faces = faces[np.sort(np.unique(np.sort(faces, axis=1), axis=0, return_index=True)[1])]
    faces = _wound_alike(vertices, faces)
    rim = _rim(faces)
    if not len(rim):
        return vertices[faces]
    rise, lowest = normals(vertices[faces])[:, 2] / 2, vertices[:, 2].min()
    has_no_overhang = abs(rise.sum()) > 0.98 * np.abs(rise).sum()
    is_ground = has_no_overhang and abs(rise.sum()) > 0.5 * footprint and lowest < 1
    lacks_bottom = np.ptp(vertices[:, 2]) > 0.01 and np.all(vertices[rim, 2] < lowest + 1e-3)
    if is_ground or lacks_bottom:
        faces, rim = (faces, rim) if rise.sum() > 0 else (faces[:, ::-1], rim[:, ::-1])
        back = vertices * [1, 1, 0] + [0, 0, -_GROUND_DEPTH if is_ground else lowest]
        fan = np.stack(
            [np.broadcast_to(back[rim[0, 0]], (len(rim), 3)), back[rim[:, 1]], back[rim[:, 0]]], axis=1
        )
        return np.concatenate([vertices[faces], _walls(vertices, back, rim), fan])
    back = vertices - _SHEET_THICKNESS * _vertex_normals(vertices, faces)
    return np.concatenate([vertices[faces], _walls(vertices, back, rim), back[faces[:, ::-1]]])


def _walls(front: np.ndarray, back: np.ndarray, rim: np.ndarray) -> np.ndarray:
    a, b = rim.T
    return np.stack([front[b], front[a], back[a], front[b], back[a], back[b]], axis=1).reshape(-1, 3, 3)


def _vertex_normals(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    sums = np.zeros_like(vertices)
    np.add.at(sums, faces, normals(vertices[faces])[:, None])
    return sums / np.maximum(np.linalg.norm(sums, axis=1, keepdims=True), 1e-12)
