"""Time a `SceneBatch` beside a loop over `SceneModel`s, and compare their scans. Stop other work first."""

import argparse
import itertools
import time
from collections.abc import Callable, Sequence

import numpy as np
import psutil
import torch

from eval.walks import held_out_walks
from neural_scene import SceneBatch, SceneModel, Settings

_PRESET = "isaac_lab"  # in metres
_WARM_UP = 3  # steps

_Frame = tuple[np.ndarray, np.ndarray, np.ndarray]  # points, pose and origins


def walks_of(count: int, steps: int) -> list[list[_Frame]]:
    """Those that have every frame and name their origins, as a simulator's would."""
    whole = (
        [(each.points, each.pose, each.origins) for each in walk if each.origins is not None]
        for walk in held_out_walks(steps)
    )
    return list(itertools.islice((walk for walk in whole if len(walk) == steps), count))


def stacked(frames: Sequence[_Frame]) -> tuple[torch.Tensor, ...]:
    """The arguments of `SceneBatch.update`, padded with NaN."""
    points, poses, origins = (
        [torch.from_numpy(array) for array in arrays] for arrays in zip(*frames, strict=True)
    )
    padded = [torch.nn.utils.rnn.pad_sequence(each, True, torch.nan) for each in (points, origins)]
    return padded[0], torch.stack(poses), padded[1]


def _timed(function: Callable[..., np.ndarray], *arguments: object) -> tuple[np.ndarray, np.ndarray]:
    """Its scans, and the seconds of wall clock and of processor time for each."""
    start = np.array([time.perf_counter(), time.process_time()])
    scans = function(*arguments)
    return scans, (np.array([time.perf_counter(), time.process_time()]) - start) / len(scans)


def _loop(models: list[SceneModel], frames: list[_Frame]) -> np.ndarray:
    scenes = (model.update(*frame) for model, frame in zip(models, frames, strict=True))
    return np.array([scene.height_scan(preset=_PRESET) for scene in scenes])


def _together(batch: SceneBatch, tensors: list[torch.Tensor]) -> np.ndarray:
    batch.update(*tensors)
    return batch.height_scan(preset=_PRESET).cpu().numpy()  # The copy waits for a GPU.


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--robots", type=int, default=48)
    parser.add_argument("--walks", type=int, default=8, help="different ones, which the robots share")
    parser.add_argument("--steps", type=int, default=30)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--backend", default="auto", help="'torch' runs the GPU's code on the CPU")
    parser.add_argument("--checkpoint", help="the shipped one by default")
    args = parser.parse_args()
    walks = walks_of(min(args.walks, args.robots), args.steps)
    models = [SceneModel(checkpoint=args.checkpoint) for _ in walks]
    before, walk_of = psutil.Process().memory_info().rss, np.arange(args.robots) % len(walks)
    batch = SceneBatch(args.robots, Settings(backend=args.backend), args.checkpoint, args.device)
    times, errors = [], []
    for frames in zip(*walks, strict=True):
        wanted, looped = _timed(_loop, models, frames)
        found, batched = _timed(_together, batch, [each.to(args.device)[walk_of] for each in stacked(frames)])
        times.append((looped, batched))
        errors.append(np.abs(found - wanted[walk_of]))

    points = np.mean([len(frame[0]) for walk in walks for frame in walk])
    print(f"{args.robots} robots on {args.device}, with {points:,.0f} points a frame")
    looped, batched = np.median(times[_WARM_UP:], axis=0)
    for name, (wall, processor) in (("A loop over SceneModel", looped), ("SceneBatch", batched)):
        print(f"{name}: {1 / wall:,.0f} updates a second, {1000 * processor:.2f} ms of processor time each")
    print(f"SceneBatch makes {looped[0] / batched[0]:.2f} times the updates")
    print(f"{np.mean(np.array(errors) < 0.02):.2%} of its scans lie within 2 cm of SceneModel's")
    if batch.device.type == "cuda":
        held, peak = torch.cuda.memory_allocated(batch.device), torch.cuda.max_memory_allocated(batch.device)
        print(
            f"{held / args.robots / 1e6:.2f} MB a robot, and {(peak - held) / 1e9:.1f} GB of scratch memory"
        )
    else:
        print(f"{(psutil.Process().memory_info().rss - before) / 1e6:,.0f} MB in all, with scratch memory")


if __name__ == "__main__":
    main()
