"""A task, as YAML sets it. Metres, seconds, radians, kilograms and newtons."""

from typing import Annotated, Literal

from pydantic import Field

from locomotion.config import Count, NonNegative, Positive, Range, Share, settings
from locomotion.courses.kinds import Kind
from locomotion.erfi import Variant
from locomotion.robots import RobotName
from locomotion.tasks.rewards import NEEDS, Term

MAX_DIFFICULTY = 1.5
Difficulty = Annotated[float, Field(ge=0, le=MAX_DIFFICULTY)]


@settings
class Senses:
    """What a policy observes. A policy's file stores this, and it cannot change afterwards."""

    robot: RobotName = "anymal_d"
    command: Literal["goal", "destination", "velocity"] = "goal"
    history: Annotated[int, Field(ge=1, le=50)] = 2  # control steps of joint errors and speeds
    period: Annotated[float, Field(ge=0.2, le=2)] = 0.64  # of a clock, which rewards can tie a trot to
    scan: tuple[Count, Count] | None = (21, 11)  # points along x and y, 10 cm apart; None is blind
    footing: bool = False  # the scan again, about each foot
    ceiling: bool = False  # the room overhead, at every other point of the scan

    def __post_init__(self) -> None:
        if self.scan and (min(n % 2 for n in self.scan) == 0 or max(self.scan) > 25):
            raise ValueError("scan must be two odd numbers up to 25")
        if (self.footing or self.ceiling) and not self.scan:
            raise ValueError("footing and ceiling need a scan")


@settings
class Noise:
    """Half-widths of uniform noise. The scan's faults stand in for a map's, so only training has them."""

    velocity: NonNegative = 0.1
    spin: NonNegative = 0.2
    gravity: NonNegative = 0.05
    angle: NonNegative = 0.01
    speed: NonNegative = 1.5
    scan: NonNegative = 0.1  # on each point; every episode draws its own level up to this
    scan_shift: NonNegative = 0.075  # of the whole scan along each axis, for an episode
    order: Annotated[float, Field(ge=0, le=0.5)] = (
        0.0  # a far goal's place and time waver by this share, as a navigator's do
    )


@settings
class Dynamics:
    """Ranges from which each episode draws."""

    friction: Range = (0.8, 1.2)
    delay: Range = (0.0, 0.02)  # of the joint targets, in whole substeps
    payload: Annotated[float, Field(ge=0, le=5)] = 0.0  # either way
    strength: Range = (1.0, 1.0)  # factor on the PD gains
    shove: NonNegative = 0.0  # the largest change of speed from a push on the base, about every 5 s

    def __post_init__(self) -> None:
        if self.delay[1] > 0.02:
            raise ValueError("delay must be at most one control step, 0.02 s")


@settings
class Erfi:
    variant: Variant = "erfi_50"
    limit: NonNegative = 20.0  # N m, of both the noise and the offsets


@settings
class Curriculum:
    """Each robot has a level, which moves with the outcome of an episode at that difficulty."""

    first: Difficulty = 0.0
    last: Difficulty = 1.0
    last_of: dict[Kind, Difficulty] = Field(default_factory=dict)  # in place of `last`, on these courses
    up: NonNegative = 0.06
    down: NonNegative = 0.1
    review: Share = 0.25  # of the episodes are at an easier level, so that those are not forgotten
    lenient_steps: NonNegative = 0  # over which the costs of effort grow from a tenth


@settings
class Task:
    senses: Senses = Senses()
    courses: Annotated[dict[Kind, NonNegative], Field(min_length=1)]  # the weight of each kind
    rewards: dict[Term, float]  # the weight of each term
    speed: Range = (0.6, 1.1)  # that a goal's deadline asks for, or that is commanded
    flat_speed: Positive = 2.0  # the most that a goal asks for on the flat, at difficulty 1
    turn: NonNegative = 3.1416  # the most that the headings of start and goal differ from the course's
    takeover: Share = 0.25  # of the episodes begin in the middle of another robot's motion
    noise: Noise = Noise()
    dynamics: Dynamics = Dynamics()
    erfi: Erfi = Erfi()
    curriculum: Curriculum = Curriculum()

    def __post_init__(self) -> None:
        if not any(self.courses.values()):
            raise ValueError("courses needs a weight above 0")
        if self.senses.command != "velocity" and self.speed[0] < 0.1:
            raise ValueError("speed must be at least 0.1 m/s to reach a goal")
        for name, weight in self.rewards.items():
            if weight and NEEDS[name] not in ("", self.senses.command):
                raise ValueError(f"rewards.{name} needs senses.command to be {NEEDS[name]}")
