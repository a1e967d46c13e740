"""From a robot's state, command and scan to a policy's input, and from its output to joint targets."""

import numpy as np

from locomotion.physics.interface import STEP_SECONDS, State
from locomotion.robots import load_robot
from locomotion.tasks import footing, mirrors
from locomotion.tasks.commands import COMMANDS
from locomotion.tasks.settings import Senses

ACTION_SCALE = 0.5  # radians
MAX_ACTION = 6.0
_UP = np.array([0, 0, 1], np.float32)
_SCAN_RANGE, _SCAN_SCALE = 1.2, 2.0
_HEADROOM = 0.5  # above the base; a higher ceiling reads as none


def scan_points(senses: Senses) -> np.ndarray:
    """(K, 2) in the heading frame, with y the fast axis."""
    axes = [(np.arange(count) - count // 2) * footing.SPACING for count in senses.scan or (0, 0)]
    return np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, 2).astype(np.float32)


def layout(senses: Senses) -> dict[str, mirrors.Mirrors]:
    """The observation's parts, in their order."""
    parts = {
        "velocity": mirrors.VECTOR,
        "spin": mirrors.SPIN,
        "gravity": mirrors.VECTOR,
        "angles": mirrors.JOINTS,
        "action": mirrors.JOINTS,
        "history": mirrors.joined(*[mirrors.JOINTS] * (2 * senses.history)),
        "clock": mirrors.in_place((-1, -1), (-1, -1)),  # Either mirror swaps the diagonal pairs of legs.
        "command": COMMANDS[senses.command].MIRRORS,
    }
    if senses.scan:
        parts["scan"] = mirrors.grid(*senses.scan)
        if senses.footing:
            parts["footing"] = footing.MIRRORS
        if senses.ceiling:
            parts["ceiling"] = mirrors.grid(*(count // 2 + 1 for count in senses.scan))
    return parts


class Observer:
    """Remembers N robots' last actions, recent joint states and clocks."""

    def __init__(self, senses: Senses, count: int) -> None:
        self._senses, self._robot = senses, load_robot(senses.robot)
        self.actions = np.zeros((count, 12), np.float32)
        self.history = np.zeros((count, senses.history, 24), np.float32)
        self.phase = np.zeros(count, np.float32)

    def targets(self) -> np.ndarray:
        """(N, 12) joint angles that the last actions ask for."""
        return self._robot.rest + ACTION_SCALE * self.actions

    def observe(self, state: State, command: np.ndarray, heights: np.ndarray) -> list[np.ndarray]:
        """The parts of `layout`, once a control step.

        Args:
            state: As the robots measure it.
            command: (N, C), encoded.
            heights: (2, N, K) ground and ceiling at `scan_points`, above the base.
        """
        count = len(command)
        self.history[:, 1:] = self.history[:, :-1]
        self.history[:, 0, :12] = self.targets() - state.angles
        self.history[:, 0, 12:] = state.speeds * 0.15
        self.phase = (self.phase + 2 * np.pi * STEP_SECONDS / self._senses.period) % (2 * np.pi)
        parts = [
            *motion(state),
            (state.angles - self._robot.rest) * 2,
            self.actions * 0.5,
            self.history.reshape(count, -1),
            np.column_stack([np.sin(self.phase), np.cos(self.phase)]) * 2,
            command,
        ]
        if self._senses.scan:
            level = -0.9 * self._robot.standing_height
            parts.append(np.clip(heights[0] - level, -_SCAN_RANGE, _SCAN_RANGE) * _SCAN_SCALE)
            if self._senses.footing:
                parts.append(
                    footing.footing(self._robot, state, heights[0].reshape(count, *self._senses.scan))
                )
            if self._senses.ceiling:
                ceiling = heights[1].reshape(count, *self._senses.scan)[:, ::2, ::2].reshape(count, -1)
                parts.append((_HEADROOM - np.clip(ceiling, 0, _HEADROOM)) * _SCAN_SCALE)
        return parts


def motion(state: State) -> list[np.ndarray]:
    """An observation's first parts: velocity, spin and gravity."""
    velocity, spin = own_axes(state, state.velocity), own_axes(state, state.spin)
    return [velocity, spin * 0.5, (_UP - state.rotation[:, 2]) * 2]


def own_axes(state: State, vectors: np.ndarray) -> np.ndarray:
    """(N, 3) from the world's axes to the base's."""
    return np.einsum("nij,ni->nj", state.rotation, vectors)
