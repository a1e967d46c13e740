"""A robot that has fallen tries the same place again. Rare falls teach too slowly otherwise."""

import numpy as np

from locomotion.tasks.environment import Environment

_MOMENTS = 6  # that are kept of each robot, evenly over the span
_BEYOND = 0.4  # of the span, for which a retry goes on after the time of the fall


class Retries:
    """After a fall, a robot goes back by up to `span` of a learner's steps, `times` times over."""

    def __init__(self, environment: Environment, times: int, span: int, rng: np.random.Generator) -> None:
        self._environment, self._times, self._span, self._rng = environment, times, span, rng
        self._every, self._steps = max(round(span / _MOMENTS), 1), 0
        self._past = [np.stack([part] * (_MOMENTS + 1)) for part in environment.moment()]  # the newest first
        self._left, self._ends_at = np.zeros((2, environment.count), int)
        self.is_retrying = np.zeros(environment.count, bool)

    def are_over(self) -> np.ndarray:
        """(N,) whose retry has lasted long enough."""
        return self.is_retrying & (self._steps >= self._ends_at)

    def go_on(self, ended: np.ndarray, fell: np.ndarray) -> None:
        """Call it after each step. The robots at the indices `ended` go back, or else begin anew."""
        self._steps += 1
        self._left[fell & ~self.is_retrying] = self._times
        self.is_retrying[ended] = self._left[ended] > 0
        if len(anew := ended[~self.is_retrying[ended]]):
            self._environment.reset(anew)
            self.forget(anew)
        if len(again := ended[self.is_retrying[ended]]):
            back = self._rng.integers(1, _MOMENTS + 1, len(again))  # The newest may be past saving.
            self._environment.rewind(again, [part[back, again] for part in self._past])
            self._left[again] -= 1
            self._ends_at[again] = self._steps + (back + 1) * self._every + round(_BEYOND * self._span)
        if self._times and self._steps % self._every == 0:
            fresh = ~self.is_retrying
            for past, now in zip(self._past, self._environment.moment(), strict=True):
                past[1:, fresh], past[0, fresh] = past[:-1, fresh], now[fresh]

    def forget(self, robots: np.ndarray) -> None:
        """These have just begun."""
        if self._times:
            for past, now in zip(self._past, self._environment.moment(), strict=True):
                past[:, robots] = now[robots]
