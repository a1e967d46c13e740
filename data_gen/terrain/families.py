"""The terrain families. Most are a choice of pieces, a kind of ground and some props."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from data_gen.chance import chance, log_uniform
from data_gen.geometry import shapes
from data_gen.geometry.materials import Material
from data_gen.terrain import (
    blocks,
    furniture,
    open_ground,
    outdoors,
    pieces,
    plazas,
    props,
    see_through,
    stairs,
    stairwells,
)
from data_gen.terrain.course import WIDE, Course, Piece
from data_gen.terrain.world import Brief, World


@dataclass(frozen=True, kw_only=True)
class Chain:
    """A family of courses. Shares are of its worlds."""

    pieces: Sequence[Piece]
    clutter: Sequence[props.Prop] = props.CLUTTER
    density: tuple[float, float] = (0.0, 0.3)  # props a square metre
    bottomless: float = 0.08  # the share with no floor under the course
    raised: float = 0.12  # the share that starts above its floor
    wide: float = 0.58  # the share that is wider than the map
    bends: float = 0.3  # the chance of a turn after each piece
    widths: tuple[float, float] = (0.8, 4.2)
    indoors: float = 0.15  # the share in a hall
    tidy: bool = False  # props do not overlap
    material: Callable[[np.random.Generator], Material] | None = None  # of the pieces' see-through parts

    def __call__(self, brief: Brief, rng: np.random.Generator) -> World:
        course = self._start(brief, rng)
        self._end_pad(course, rng, -1)
        pieces.level(course, rng, rng.uniform(0.8, 1.5))
        course.extend(rng, self.pieces, self._link)
        pieces.level(course, rng, rng.uniform(0.5, 1.2))
        self._end_pad(course, rng, 1)
        world = course.world(self.material(rng) if self.material else None)
        world = props.scatter(world, brief, rng, self.clutter, rng.uniform(*self.density), apart=self.tidy)
        return _indoors(world, brief, rng) if chance(rng, self.indoors) else world

    def _start(self, brief: Brief, rng: np.random.Generator) -> Course:
        draw = rng.random()
        floor = None if draw < self.bottomless else 0.0
        if self.bottomless <= draw < self.bottomless + self.raised:
            floor = -log_uniform(rng, 0.3, 3)
        width = rng.uniform(9, 20) if chance(rng, self.wide) else log_uniform(rng, *self.widths)
        thickness = log_uniform(rng, 0.03, 0.5) if chance(rng, 0.25) else None
        return Course(brief, width=width, floor=floor, thickness=thickness)

    def _link(self, course: Course, rng: np.random.Generator) -> None:
        if course.width < WIDE and chance(rng, 0.35):
            course.resize(rng, log_uniform(rng, *self.widths))
        if chance(rng, self.bends):
            pieces.bend(course, rng)
        else:
            pieces.level(course, rng, rng.uniform(0.25, 1.0))

    def _end_pad(self, course: Course, rng: np.random.Generator, side: int) -> None:
        """The route ends near a cliff's edge, at a wall, or on ground that goes on."""
        length = side * (rng.uniform(0.3, 0.8) if chance(rng, 0.35) else 8)
        course.deck((0, length))
        if chance(rng, 0.15):
            start = length + side * 0.4
            course.deck((length, start))
            course.add(shapes.box((start, start + side * 0.2), course.sides, (course.underside(0), 2.5)))


def _indoors(world: World, brief: Brief, rng: np.random.Generator) -> World:
    """The world in a hall, which returns the rays that the sky would swallow."""
    centre = world.route.mean(axis=0) * [1, 1, 0]
    yaw = rng.uniform(0, np.pi) * chance(rng, 0.3)
    route = shapes.placed(world.route - centre, yaw=-yaw)
    low, high = route.min(axis=0) - rng.uniform(0.8, 4, 3), route.max(axis=0) + rng.uniform(0.8, 4, 3)
    top = route[:, 2].max() + max(brief.headroom + 0.8, rng.uniform(1.5, 3))
    x, y, z = (low[0] - 0.2, high[0] + 0.2), (low[1] - 0.2, high[1] + 0.2), (low[2] - 8, top)
    walls = [shapes.box(ends, y, z) for ends in ((x[0], low[0]), (high[0], x[1]))]
    walls += [shapes.box(x, ends, z) for ends in ((y[0], low[1]), (high[1], y[1]))]
    hall = np.concatenate([*walls, shapes.box(x, y, (top, top + 0.2))])
    return world.with_solids([shapes.placed(hall, centre, yaw=yaw)])


def _paper_boxes(brief: Brief, rng: np.random.Generator) -> World:
    """Scenario A: boxes up to 1 m high in a loose grid, with gaps up to 1 m between them."""
    course = Course(brief, width=2, floor=0.0)
    course.advance(1.5)
    while course.length < brief.length:
        length, height, gap = (
            rng.uniform(0.8, 1.8),
            rng.uniform(0.15, 1),
            rng.uniform(0.1, 1) * chance(rng, 0.7),
        )
        course.advance(0, 0, height - course.height)
        y = rng.uniform(0.4, 1, 2) * [-1, 1]
        course.add(shapes.box((0, length), (y[0], y[1]), (course.bottom, 0)))
        for side, edge in zip((-1, 1), y, strict=True):
            while abs(edge) < 3:
                near = edge + side * rng.uniform(0, 1)
                edge = near + side * rng.uniform(0.6, 1.8)
                x = np.sort(rng.uniform(-0.3, 0.3, 2) + np.array([0, length]))
                top = rng.uniform(0.1, 1) - height
                course.add(shapes.box((x[0], x[1]), (near, edge), (course.bottom, top)))
        course.advance(length + gap)
        if chance(rng, 0.25):
            course.advance(0, 0, -course.height)
            course.advance(rng.uniform(1.2, 2))
    return props.scatter(course.world(), brief, rng, (props.wall, props.crate, props.pole), 0.05)


def _meadow(brief: Brief, rng: np.random.Generator) -> World:
    return outdoors.overgrown((outdoors.field if chance(rng, 0.6) else _YARD)(brief, rng), brief, rng)


def _aisle(brief: Brief, rng: np.random.Generator) -> World:
    world = furniture.aisle(brief, rng)
    return _indoors(world, brief, rng) if chance(rng, 0.7) else world


_YARD = Chain(
    pieces=(*[pieces.level] * 6, pieces.step, pieces.box, pieces.ramp),
    density=(0, 0.1),
    bottomless=0,
    raised=0,
    wide=1,
    indoors=0,
)
_FLIGHTS = (stairs.straight_stairs, stairs.stairs_with_landings, stairs.stairwell)
_STAIRS = (*_FLIGHTS * 3, stairs.straight_stairs, stairs.winding_stairs, stairs.pyramid)
_BLOCKS = (blocks.stepping_stones, blocks.pillars, blocks.tiles, blocks.scattered_blocks)
_PARKOUR = (pieces.box, pieces.box, pieces.gap, pieces.table, pieces.ramp, stairs.straight_stairs)
_LEDGES = (pieces.gap, pieces.gap, pieces.gap, pieces.lookout, pieces.bridge, pieces.step, pieces.ramp)
_ODDS = (pieces.step, pieces.step, pieces.overhang, pieces.hurdle, pieces.corridor, pieces.pits, pieces.bank)

_GENERATORS: dict[str, Callable[[Brief, np.random.Generator], World]] = {
    "paper_boxes": _paper_boxes,
    "paper_parkour": Chain(pieces=_PARKOUR, bottomless=0, raised=0.3, wide=0, bends=0.9, widths=(1, 2.5)),
    "paper_line": Chain(pieces=_PARKOUR, bottomless=0, raised=0.3, wide=0, bends=0, widths=(1, 3)),
    "stairs": Chain(pieces=_STAIRS, density=(0, 0.15), bottomless=0.05, raised=0.25),
    "stairwells": stairwells.switchbacks,
    "boxes": Chain(
        pieces=(*[pieces.box] * 4, pieces.tall_box, pieces.step, pieces.step, pieces.hurdle),
        bottomless=0.02,
        raised=0.05,
    ),
    "tall_boxes": plazas.tall_boxes,
    "blocks": Chain(
        pieces=(*_BLOCKS, blocks.pillars, blocks.scattered_blocks),
        density=(0, 0.15),
        bottomless=0.2,
        raised=0.15,
        widths=(1.2, 4),
    ),
    "ramps": Chain(pieces=(pieces.ramp, pieces.ramp, pieces.ramp, pieces.bank, pieces.step)),
    "gaps": Chain(
        pieces=(pieces.gap, pieces.gap, pieces.level), density=(0, 0.1), bottomless=0.4, raised=0.6, wide=0.75
    ),
    "cliffs": plazas.cliffs,
    "ledges": Chain(pieces=_LEDGES, bottomless=0.7, raised=0.3, wide=0.3),
    "pits": Chain(pieces=(pieces.pits, pieces.pits, pieces.gap), bottomless=0.75, raised=0.25, wide=0.85),
    "overhangs": Chain(
        pieces=(pieces.table, pieces.table, pieces.overhang, pieces.overhang, pieces.corridor),
        clutter=(props.table, props.slab, props.shelves, props.crate, props.wall),
        density=(0.1, 0.5),
        bottomless=0.03,
        raised=0.03,
    ),
    "poles": Chain(
        pieces=(pieces.level, pieces.bend, pieces.bend, pieces.hurdle, pieces.step),
        clutter=props.THIN,
        density=(0.25, 1.0),
        bottomless=0.05,
        raised=0.05,
    ),
    "polyhedra": Chain(
        pieces=(blocks.shards, blocks.shards, blocks.rubble),
        clutter=(props.polyhedron,),
        density=(0.2, 0.9),
        bottomless=0.2,
    ),
    "rooms": open_ground.rooms,
    "offices": Chain(
        pieces=(pieces.level, pieces.bend),
        clutter=furniture.OFFICE,
        density=(0.4, 1.2),
        bottomless=0,
        raised=0,
        wide=0.2,
        indoors=0.7,
        tidy=True,
    ),
    "aisles": _aisle,
    "gratings": Chain(
        pieces=(*[see_through.grating] * 3, see_through.grated_stairs, pieces.gap),
        bottomless=0.3,
        raised=0.7,
        material=see_through.mesh_steel,
    ),
    "glass": Chain(
        pieces=(
            see_through.glass_wall,
            see_through.glass_wall,
            see_through.glass_table,
            stairs.straight_stairs,
        ),
        indoors=0.5,
        material=see_through.glass,
    ),
    "fields": outdoors.field,
    "meadows": _meadow,
    "rough": open_ground.rough_ground,
    "plazas": plazas.plaza,
    "flat": Chain(pieces=(pieces.level, pieces.bend), density=(0, 0.2), bottomless=0, raised=0),
    "mixed": Chain(pieces=(*_PARKOUR, *_ODDS, *_LEDGES[2:], *_FLIGHTS, *_BLOCKS), bottomless=0.15),
}

FAMILIES = tuple(_GENERATORS)
PAPER_FAMILIES = ("paper_boxes", "paper_parkour", "paper_line")
# Walks of a family in each round of the default mix; one if it is not named. Most ground is ordinary.
_WALKS = {
    "stairs": 9,
    "cliffs": 8,
    "aisles": 5,
    "boxes": 4,
    "tall_boxes": 4,
    "mixed": 4,
    "gaps": 4,
    "ramps": 4,
    "plazas": 3,
    "offices": 3,
    "flat": 3,
} | dict.fromkeys(("stairwells", "overhangs", "rooms", "blocks", "fields", "meadows"), 2)
# Trajectories take these in turn. Each family's walks are spread over the round.
DEFAULT_MIX = tuple(
    name
    for _, name in sorted(
        ((walk + (place + 0.5) / len(FAMILIES)) / _WALKS.get(name, 1), name)
        for place, name in enumerate(FAMILIES)
        for walk in range(_WALKS.get(name, 1))
    )
)


def build_world(family: str, brief: Brief, rng: np.random.Generator) -> World:
    return _GENERATORS[family](brief, rng)
