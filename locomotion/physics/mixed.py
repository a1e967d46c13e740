"""Both simulators at once, so that a policy cannot rely on where the stepper differs."""

import dataclasses
from typing import Any

import numpy as np

from locomotion.physics.interface import Loads, Simulator, Start, State
from locomotion.physics.reference import MuJoCo
from locomotion.physics.stepper import Stepper
from locomotion.robots import Robot

_EVERY = 3


class Mixed:
    """A `Simulator` with every third robot in MuJoCo, and the others in the stepper."""

    def __init__(self, robot: Robot, count: int) -> None:
        self.robot, is_exact = robot, np.arange(count) % _EVERY == 0
        exact, fast = np.flatnonzero(is_exact), np.flatnonzero(~is_exact)
        self._parts: list[tuple[Simulator, np.ndarray]] = [
            (MuJoCo(robot, len(exact)), exact),
            (Stepper(robot, len(fast)), fast),
        ]
        self._order = np.argsort(np.concatenate([exact, fast]))

    def reset(self, robots: np.ndarray, start: Start) -> None:
        for simulator, own in self._parts:
            if (rows := np.isin(robots, own)).any():
                part = Start(**{name: values[rows] for name, values in vars(start).items()})
                simulator.reset(np.searchsorted(own, robots[rows]), part)

    def step(self, targets: np.ndarray, disturbance: np.ndarray, wrench: np.ndarray) -> Loads:
        return self._joined(
            [each.step(targets[own], disturbance[own], wrench[own]) for each, own in self._parts]
        )

    def state(self) -> State:
        return self._joined([simulator.state() for simulator, _ in self._parts])

    def _joined(self, parts: list[Any]) -> Any:
        fields = {name: np.concatenate([vars(part)[name] for part in parts]) for name in vars(parts[0])}
        return dataclasses.replace(parts[0], **{name: values[self._order] for name, values in fields.items()})
