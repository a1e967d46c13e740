"""`neural-scene export`"""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="a folder that replay wrote")
    parser.add_argument(
        "--to",
        type=Path,
        required=True,
        metavar="FILE",
        help=".bag (ROS 1) or .mcap (ROS 2) for RViz and Foxglove, .ply or .pcd points, "
        ".npz arrays, an .obj mesh or a .gif animation",
    )
    parser.add_argument(
        "--frame", type=int, metavar="N", help="one update, not the whole walk: 0 is the first, -1 the last"
    )
    parser.add_argument("--force", action="store_true", help="replace FILE if it exists")
    parser.add_argument("-q", "--quiet", action="store_true", help="show no progress")


def run(args: argparse.Namespace) -> None:
    from neural_scene.export import export_run

    export_run(args.folder, args.to, frame=args.frame, force=args.force, progress=not args.quiet)
    print(f"Wrote {args.to}")
