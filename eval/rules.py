"""What each rule of the mapping is worth: held-out walks and staged situations with that rule off."""

import argparse
import contextlib
import dataclasses
from collections.abc import Callable, Iterator
from itertools import islice, product
from types import ModuleType
from typing import Any
from unittest import mock

import numba
import numpy as np

from eval.accuracy import Product
from eval.behaviour import CHECKS
from eval.boxworld import RIGS, Walker
from eval.walks import held_out_walks
from neural_scene import SceneModel
from neural_scene.mapping import forgetting, hits, mapper, rays, silence
from neural_scene.training.scoring import Truth, mean_scores

_COLUMNS = ("scan_bad", "false_floor", "false_hole", "map_bad")
_STEPS, _SCORED = 41, slice(10, None, 10)


@dataclasses.dataclass
class _Off:
    """`owner.name` replaced by `value`. A compiled loop has it built in, so `loop` is compiled again."""

    owner: Any
    name: str
    value: Any
    loop: tuple[ModuleType, str] | None = None

    @contextlib.contextmanager
    def applied(self) -> Iterator[None]:
        with mock.patch.object(self.owner, self.name, self.value), contextlib.ExitStack() as stack:
            if self.loop:
                anew = numba.njit(error_model="numpy")(getattr(*self.loop).py_func)
                stack.enter_context(mock.patch.object(*self.loop, anew))
            yield


def _nothing(*_: Any) -> None:
    pass


def _blank(out: np.ndarray, *_: Any) -> None:
    out.fill(0)


def _constant(value: Any) -> Callable[..., Any]:
    return numba.njit(lambda *_: value)


_FREE, _HITS = (mapper, "mark_free"), (mapper, "add_hits")
RULES = {
    "Free space": _Off(mapper, "mark_free", _nothing),
    "Only rays right below a surface weaken it": _Off(rays, "_undercuts", _constant(True), _FREE),
    "Wet floors and floors that are gone": _Off(rays, "judge_floor", _constant(0), _FREE),
    "An arrival's shadow": _Off(mapper, "mark_shadows", _nothing),
    "Silent rays": _Off(silence, "_mark_silent", _nothing),
    "Silence is weighed by dropped returns": _Off(silence, "_RELIABLE", 0.999, (silence, "_mark_silent")),
    "Earlier silence against the sky": _Off(silence, "_mark_sky", _nothing),
    "Less weight at long range": _Off(hits, "_FULL_WEIGHT_RANGE", 100.0, _HITS),
    "The legs' reach is kept apart": _Off(hits, "in_leg_reach", _constant(False), _HITS),
    "Old hits fade": _Off(forgetting, "_FADING", 1e9, _HITS),
    "Forgetting": _Off(forgetting, "_sweep", _nothing),
    "The trail": _Off(mapper, "draw_path", _blank),
    "The nearest ground": _Off(mapper, "guess_ground", _blank),
}


def walk_scores(model: SceneModel, walks: list[list[Any]]) -> dict[str, float]:
    rows = []
    for walk in walks:
        ours = Product(model)
        for observation, truth in walk:
            ours.update(observation)
            rows += [truth.score(ours.heights_at, ours.points())] if truth else []
    return mean_scores(rows)


def failures(model: SceneModel) -> list[str]:
    """The staged situations that fail with seed 0, once for each such rig."""
    cases = product(CHECKS.items(), RIGS.values())
    return [name for (name, (check, limit)), rig in cases if not check(Walker(model, rig, 0)) <= limit]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--checkpoint", help="the shipped one by default")
    parser.add_argument("--walks", type=int, default=24)
    args = parser.parse_args()
    model, scored = SceneModel(checkpoint=args.checkpoint), range(_STEPS)[_SCORED]
    walks = [
        [(each, Truth(each) if each.frame in scored else None) for each in walk]
        for walk in islice(held_out_walks(_STEPS), args.walks)
    ]
    print(f"| Without | {' | '.join(_COLUMNS)} | Staged cases that fail | Newly |\n{'| --- ' * 7}|")
    usual: list[str] = []
    for name, off in {"Nothing": None, **RULES}.items():
        with off.applied() if off else contextlib.nullcontext():
            scores, failed = walk_scores(model, walks), failures(model)
        usual = usual if off else failed
        new = [f"`{each}`" for each in dict.fromkeys(failed) if failed.count(each) > usual.count(each)]
        cells = [name, *(f"{scores[key]:.2f}" for key in _COLUMNS), str(len(failed)), ", ".join(new)]
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
