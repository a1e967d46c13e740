"""A GIF of the measurements beside the reconstruction."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from tqdm import tqdm

from neural_scene.export import views
from neural_scene.export.run import Run, RunFrame

_MAX_PICTURES = 150
_PANEL = (340, 480)  # rows, columns
_MILLISECONDS = (40, 200)  # A picture's time on screen; a longer run plays faster than life.


def write_gif(path: Path, run: Run, indices: Sequence[int], progress: bool) -> None:
    """Animate the given frames, or 150 of them evenly spread."""
    spread = np.linspace(0, len(indices) - 1, min(len(indices), _MAX_PICTURES)).round().astype(int)
    chosen = [indices[number] for number in spread]
    times = run.times()[chosen] - run.times()[0]
    scale = views.run_scale(run)
    heading = views.oblique(views.heading_of(run[chosen[0]].pose))
    pictures = [
        _picture(run[index], heading, scale, time)
        for index, time in zip(
            tqdm(chosen, "Drawing", disable=None if progress else True), times, strict=True
        )
    ]
    duration = np.clip(1000 * np.ptp(times) / max(1, len(times) - 1), *_MILLISECONDS)
    pictures[0].save(path, "GIF", save_all=True, append_images=pictures[1:], duration=round(duration), loop=0)


def _picture(frame: RunFrame, heading: float, scale: views.HeightScale, time: float) -> Image.Image:
    camera = views.frame_camera(frame, _PANEL, heading)
    panels = [views.draw_measurements(frame, camera, scale), views.draw_reconstruction(frame, camera, scale)]
    picture = Image.fromarray(np.hstack(panels))
    pen, font = ImageDraw.Draw(picture), ImageFont.load_default(18)
    pen.text((12, 8), f"Measured at {time:.1f} s", "black", font)
    pen.text((_PANEL[1] + 12, 8), "Reconstructed", "black", font)
    return picture.quantize(255, Image.Quantize.MAXCOVERAGE)
