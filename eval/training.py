"""Training's processor time for a frame, beside another checkout's. Stop all other work first."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

# It goes through the command, so that it runs in any release. The slow start of reuse is left out.
_TIMED_FIT = """
import importlib.util, sys, time
import lightning
from neural_scene.cli import main

if importlib.util.find_spec(name := "neural_scene.training.reuse"):
    importlib.import_module(name)._ENOUGH = 1e-9

stamps = []
def stamp(self, outputs, batch, index):
    stamps.append((time.process_time(), len(batch["slot"])))
lightning.LightningModule.on_train_batch_end = stamp
assert main(sys.argv[1:]) == 0
later = stamps[len(stamps) // 3 :]
print("\\n", (later[-1][0] - later[0][0]) / sum(frames for _, frames in later[1:]))
"""


def seconds_a_frame(checkout: Path, dataset: Path, steps: int, *flags: str) -> float:
    with tempfile.TemporaryDirectory() as output:
        command = [sys.executable, "-c", _TIMED_FIT, "fit", "-c", "configs/shipped.yaml", "--output", output]
        command += ["--data.folder", str(dataset), "--data.held_out_families", "[]", "--data.streams", "16"]
        command += ["--data.workers", "0", "--model.start_from", "shipped", "--validation_trajectories", "0"]
        command += ["--trainer.max_steps", str(steps), "--trainer.enable_progress_bar", "false"]
        return float(subprocess.check_output([*command, *flags], cwd=checkout).split()[-1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=Path, help="a checkout of another commit")
    parser.add_argument("dataset", type=Path, help="written by the older of the two")
    parser.add_argument("--steps", type=int, default=60)
    args = parser.parse_args()
    run = args.dataset.resolve(), args.steps
    theirs = seconds_a_frame(args.other, *run)
    print(f"The other checkout: {1000 * theirs:.0f} ms a frame")
    for name, flags in (("Each frame used once", ["--data.uses", "1"]), ("As shipped", [])):
        ours = seconds_a_frame(Path(), *run, *flags)
        print(f"{name}: {1000 * ours:.0f} ms, {theirs / ours:.2f} times as fast")


if __name__ == "__main__":
    main()
