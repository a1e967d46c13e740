"""What each rule of the mapping is worth: held-out walks and its own situation, with that rule off."""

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
from eval.boxworld import RIGS, Walker, patch, stairs_down
from eval.soak import endless_walk, period
from eval.walks import held_out_walks
from neural_scene import SceneModel
from neural_scene.mapping import forgetting, hits, mapper, rays, silence
from neural_scene.training.scoring import Truth, mean_scores

_COLUMNS = ("scan_bad", "false_floor", "false_hole", "map_bad")
_STEPS, _SCORED, _SEEDS, _PACING = 41, (10, 20, 30, 40), 6, 3000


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


def stairs_in_place_of_floor_cm(walker: Walker) -> float:
    """As when a lift's door opens."""
    edge, tread, rise = walker.size(0.55, 0.62), walker.size(0.28, 0.34), walker.size(0.1, 0.15)
    walker.stand(8)
    walker.boxes = stairs_down(edge, tread, rise)
    walker.stand(10)
    far_half = patch((edge + 1.6 * tread, edge + 1.85 * tread), (-0.4, 0.4))
    return 100 * float(np.abs(walker.heights(far_half) + 2 * rise).mean())


def box_against_the_sky_cm(walker: Walker) -> float:
    half, top = walker.size(0.45, 0.8), walker.size(0.65, 1.0)
    walker.boxes.append((3, -half, 0, 4.2, half, top))
    walker.walk_to(2.3)
    return 100 * float(np.abs(walker.heights(patch((3.08, 3.4), (-0.4, 0.4))) - top).mean())


_STAGED = {name: check for name, (check, _) in CHECKS.items()} | {
    check.__name__: check for check in (stairs_in_place_of_floor_cm, box_against_the_sky_cm)
}
_SOAK = "map_bad_after_pacing"
_FREE, _HITS, _SILENT = (mapper, "mark_free"), (mapper, "add_hits"), (silence, "_mark_silent")
# How each is switched off, and the situations that it was made for.
RULES = {
    "free space": (_Off(mapper, "mark_free", _nothing), ["removed_obstacle_cm"]),
    "undercutting": (_Off(rays, "_undercuts", _constant(True), _FREE), ["pole_missing_percent"]),
    "mirrors": (
        _Off(rays, "judge_floor", _constant(0), _FREE),
        ["wet_floor_cm", "stairs_in_place_of_floor_cm"],
    ),
    "shadows": (_Off(mapper, "mark_shadows", _nothing), ["arrived_obstacle_cm"]),
    "silence": (_Off(silence, "_mark_silent", _nothing), ["floor_past_cliff_percent"]),
    "weighing of silence": (_Off(silence, "_RELIABLE", 0.999, _SILENT), ["pits_from_patchy_sensor_percent"]),
    "earlier silence": (_Off(silence, "_mark_sky", _nothing), ["box_against_the_sky_cm"]),
    "weight by range": (_Off(hits, "_FULL_WEIGHT_RANGE", 100.0, _HITS), ["stairs_up_cm"]),
    "legs' reach": (_Off(hits, "in_leg_reach", _constant(False), _HITS), ["leg_bumps_cm"]),
    "fading": (_Off(forgetting, "_KEPT", np.ones(256), _HITS), [_SOAK]),
    "forgetting": (_Off(forgetting, "_sweep", _nothing), [_SOAK]),
    "trail": (_Off(mapper, "draw_path", _blank), ["black_floor_cm"]),
    "nearest ground": (_Off(mapper, "guess_ground", _blank), ["under_blind_feet_cm"]),
}


def walk_cells(model: SceneModel, walks: list[list[Any]]) -> list[str]:
    rows = []
    for walk in walks:
        ours = Product(model)
        for observation, truth in walk:
            ours.update(observation)
            rows += [truth.score(ours.heights_at, ours.points())] if truth else []
    return [f"{mean_scores(rows)[key]:.2f}" for key in _COLUMNS]


def situation(name: str, model: SceneModel, spare: SceneModel) -> float:
    if name == _SOAK:
        model.reset()
        return period(model, spare, endless_walk("stairs", 2), _PACING)["map_bad"]
    walkers = (Walker(model, rig, seed) for rig, seed in product(RIGS.values(), range(_SEEDS)))
    return float(np.mean([_STAGED[name](walker) for walker in walkers]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rules", nargs="+", choices=list(RULES), default=list(RULES))
    parser.add_argument("--checkpoint", help="the shipped one by default")
    parser.add_argument("--walks", type=int, default=24)
    args = parser.parse_args()
    model, spare = (SceneModel(checkpoint=args.checkpoint) for _ in range(2))
    walks = [
        [(each, Truth(each) if each.frame in _SCORED else None) for each in walk]
        for walk in islice(held_out_walks(_STEPS), args.walks)
    ]
    print(f"| Switched off | {' | '.join(_COLUMNS)} | Its own situation, on and off |\n{'| --- ' * 6}|")
    print(f"| nothing | {' | '.join(walk_cells(model, walks))} | |", flush=True)
    for rule in args.rules:
        off, names = RULES[rule]
        usual = {name: situation(name, model, spare) for name in names}
        with off.applied():
            own = [f"`{name}` {usual[name]:.2f}, {situation(name, model, spare):.2f}" for name in names]
            print(f"| {' | '.join([rule, *walk_cells(model, walks), '; '.join(own)])} |", flush=True)


if __name__ == "__main__":
    main()
