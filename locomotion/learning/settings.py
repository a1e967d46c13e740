"""A training run, as YAML sets it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

import yaml
from pydantic import Field

from locomotion.config import Count, NonNegative, Positive, Range, Share, merged, parse, read_yaml, settings
from locomotion.tasks.settings import MAX_DIFFICULTY, Task
from neural_scene import InputError

CONFIGS = Path(__file__).parents[1] / "configs"
Width = Annotated[int, Field(ge=4, multiple_of=4)]  # a block for each mirror image


@settings
class Learning:
    robots: Count = 512
    rollout: Count = 24  # control steps between updates
    epochs: Count = 2
    minibatches: Count = 8
    hidden: Annotated[tuple[Width, ...], Field(min_length=1)] = (256, 128)
    symmetric: bool = True  # tie the weights over the robot's mirror images
    first_std: Positive = 0.6  # of the actions; also after a warm start
    entropy: NonNegative = 0.003
    discount: Share = 0.99
    gae_lambda: Share = 0.95
    kl: Positive = 0.02  # that the learning rate is adapted to
    cut_short: Share = 0.0  # of the robots begin anew soon after they arrive, and do not await the deadline
    retries: Annotated[int, Field(ge=0)] = 0  # of the moments before each fall
    rewind: Positive = 2.0  # about the most seconds by which a retry goes back
    averaging: NonNegative = 0  # steps over which the saved policy's weights are a running mean
    optimiser: Literal["soap", "adam"] = "soap"
    bfloat16: bool = False  # faster only on hardware that has it

    def __post_init__(self) -> None:
        if self.minibatches * 2 > self.robots * self.rollout:
            raise ValueError("minibatches must be at most half of robots times rollout")


@settings
class Navigation:
    sees: Literal["truth", "latent"] = "truth"
    teacher: str | None = None  # to imitate: `coach`, or a navigator; else PPO
    views: Count = 1  # A student learns from each map this often, turned and shifted a little.
    replays: Count = 8  # that a lesson gets, on average
    # Files or runs' folders by name, beside the shipped ones; or a navigator, for all of its skills.
    skills: dict[str, str] | str = Field(default_factory=dict)
    difficulty: Range = (0.3, 0.9)  # of the obstacles
    skill_entropy: NonNegative = 3.0  # for the choice of skill, as a factor on `learning.entropy`

    def __post_init__(self) -> None:
        if self.difficulty[1] > MAX_DIFFICULTY:
            raise ValueError(f"difficulty must be at most {MAX_DIFFICULTY}")
        if self.skills and self.teacher_brings_skills:
            raise ValueError("a teacher brings its own skills; leave out skills, or name another teacher")
        if self.views > 1 and (self.sees != "latent" or self.teacher == "coach"):
            raise ValueError("views above 1 need sees = latent, and no coach")

    @property
    def teacher_brings_skills(self) -> bool:
        return self.teacher not in (None, "coach")


@settings
class Training:
    task: Task
    navigation: Navigation | None = None  # A step is then a decision, and the skills set `task.senses`.
    pilot: str | None = None  # A navigator, all of whose skills learn at its orders.
    learning: Learning = Learning()
    simulator: Literal["stepper", "mujoco", "both"] = "stepper"
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    steps: Count = 100_000_000  # at which the run is complete

    def __post_init__(self) -> None:
        if (self.navigation is None) == (self.task.senses.command == "destination"):
            raise ValueError("navigation and task.senses.command = destination need each other")
        if self.learning.retries and self.navigation and self.navigation.sees == "latent":
            raise ValueError("a map cannot go back, so learning.retries must be 0 where sees = latent")
        if self.pilot and self.task.senses.command != "goal":
            raise ValueError("pilot needs task.senses.command = goal; begin with the config rehearse")


def config_names() -> list[str]:
    return sorted(path.stem for path in CONFIGS.glob("*.yaml"))


def load_training(name: str, overrides: Sequence[str] = ()) -> Training:
    """A shipped config by its name, or a YAML file; with overrides such as `task.erfi.limit=40`."""
    content = _with_bases(name, Path(), ())
    for override in overrides:
        key, equals, text = override.partition("=")
        try:
            change = yaml.safe_load(text)
        except yaml.YAMLError:
            equals = ""
        if not equals:
            raise InputError(f"cannot read the setting {override!r}; write it as in task.erfi.limit=40")
        for part in reversed(key.split(".")):
            change = {part: change}
        content = merged(content, change)
    return parse(Training, content, name)


def _with_bases(name: str, folder: Path, seen: tuple[Path, ...]) -> dict[str, Any]:
    """A config's `base` names another, which it changes."""
    path = (
        CONFIGS / f"{name}.yaml" if name in config_names() else (folder / Path(name).expanduser()).resolve()
    )
    if not path.exists():
        raise InputError(f"no config {name!r}; give a YAML file or one of {', '.join(config_names())}")
    if path in seen:
        raise InputError(f"{path}: base leads back to this file")
    content = read_yaml(path)
    if "base" not in content:
        return content
    return merged(_with_bases(str(content.pop("base")), path.parent, (*seen, path)), content)
