"""The `neural-locomotion` command. Each subcommand imports what it needs, so that help comes at once."""

import argparse
import json
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from neural_scene import InputError

_EXTRA = ("mujoco", "rsl_rl", "tensordict", "onnx")
_PERCEPTIONS = ("truth", "model", "elevation", "blind")


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    try:
        options.run(options)
    except (InputError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    except ModuleNotFoundError as error:
        if (error.name or "").split(".")[0] not in _EXTRA:
            raise
        remedy = 'pip install "neural_scene[locomotion]", on Python 3.11 or later'
        print(f"error: {error.name} is missing; {remedy}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


def _train(options: argparse.Namespace) -> None:
    from locomotion.learning.settings import load_training

    training = load_training(options.config, options.set)
    from locomotion.learning.run import train

    folder = options.output or Path("runs") / Path(options.config).stem
    learner = train(training, folder, options.minutes, options.start_from)
    rest = "" if learner.steps >= training.steps else "; the same command goes on"
    print(f"{folder}: {learner.steps:,} of {training.steps:,} steps{rest}")


def _train_erfi(options: argparse.Namespace) -> None:
    from locomotion.learning.comparison import is_trained, train_all, trainings

    wanted = trainings(options.seeds, options.set)

    def missing() -> dict[Path, Any]:
        return {
            options.output / name: training
            for name, training in wanted.items()
            if not is_trained(options.output / name, training)
            and (options.anew or not is_trained(name, training))
        }

    train_all(missing(), options.minutes, options.jobs)
    left = len(missing())
    rest = "; the same command goes on" if left else ""
    print(f"{len(wanted) - left} of {len(wanted)} policies are trained{rest}")


def _demo(options: argparse.Namespace) -> None:
    from locomotion.evaluation.demo import demo

    _check_folders(options.output)
    choices = {name: getattr(options, name) for name in ("difficulty", "seed", "navigator")}
    succeeded = demo(options.output, course=_course(options.course), skills=dict(options.skill), **choices)
    print(f"{options.output}: the run {'succeeded' if succeeded else 'failed'}")


def _evaluate(options: argparse.Namespace) -> None:
    from locomotion.evaluation.runs import evaluate
    from locomotion.navigation.navigator import Navigator, load_agent

    policy = load_agent(options.name, dict(options.skill))
    if isinstance(policy, Navigator) and not policy.weights_id:
        print("a teacher steers by the true geometry; --perception sets only its skills' scans")
    courses = options.course and [_course(name) for name in options.course]
    _check_folders(options.json)
    choices = {name: getattr(options, name) for name in ("difficulty", "runs", "seed", "perception")}
    result = evaluate(policy, courses=courses, **choices)
    low, high = result["success_interval"]
    print(f"success {result['success']:.1%} of {options.runs} runs (95% interval {low:.0%} to {high:.0%})")
    print("  " + ", ".join(f"{kind} {share:.0%}" for kind, share in result["success_by_course"].items()))
    if result["skills"]:
        shares = ", ".join(f"{name} {share:.0%}" for name, share in result["skills"].items())
        print(f"a run covers {result['metres']:.1f} m: {shares}")
    print(f"falls {result['falls']:.1%}; over the force limit {result['over_force_limit']:.1%}")
    print(f"a leg touches above its foot {result['legs_touching']:.1%} of the time")
    for (name, peak), unit in zip(result["peaks"].items(), ("rad/s", "N m", "N"), strict=True):
        figures = f"median {peak['median']:.1f}, most {peak['most']:.1f}, limit {peak['limit']:g} {unit}"
        print(f"a run's peak {name.replace('_', ' ')}: {figures}")
    _write_json(options.json, result)


def _curves(options: argparse.Namespace) -> None:
    from locomotion.evaluation import curves
    from locomotion.navigation.navigator import load_agent
    from locomotion.navigation.skills import load_skills

    agents = {name: load_agent(name) for name in options.policies or load_skills()}
    _check_folders(options.json, options.plot)
    choices = {name: getattr(options, name) for name in ("points", "runs", "seed", "jobs")}
    measured = curves.curves(agents, list(dict.fromkeys(options.perception or ["truth"])), **choices)
    print(curves.table(measured))
    _write_json(options.json, measured)
    if options.plot:
        curves.draw(measured, options.plot)


def _show(options: argparse.Namespace) -> None:
    from locomotion.evaluation.runs import tested_kinds
    from locomotion.evaluation.show import show
    from locomotion.navigation.navigator import load_agent

    policy = load_agent(options.name, dict(options.skill))
    path = options.output or Path(f"{_stem(options.name)}.gif")
    _check_folders(path)
    course = _course(options.course) if options.course else tested_kinds(policy.task)[0]
    choices = {name: getattr(options, name) for name in ("difficulty", "seed", "perception")}
    print(f"{path}: the run {'succeeded' if show(policy, path, course=course, **choices) else 'failed'}")


def _export(options: argparse.Namespace) -> None:
    from locomotion.export import export
    from locomotion.policy import load_policy

    name = _stem(options.name)
    print(*export(load_policy(options.name), options.output or Path(f"{name}_export"), name), sep="\n")


def _sweep(options: argparse.Namespace) -> None:
    from locomotion.evaluation import sweep
    from locomotion.policy import load_policy, shipped_names

    names = options.policies or [name for name in shipped_names() if name.startswith("erfi_")]
    policies, sweeps = [load_policy(name) for name in names], list(dict.fromkeys(options.only or sweep.NAMES))
    if unknown := [name for name in sweeps if name not in sweep.NAMES]:
        raise InputError(f"no sweep {unknown[0]!r}; use one of {', '.join(sweep.NAMES)}")
    _check_folders(options.json, options.plot, options.journal)
    choices = {name: getattr(options, name) for name in ("points", "runs", "seed", "jobs", "journal")}
    curves = sweep.sweep(policies, sweeps, **choices)
    print(sweep.table(policies, curves))
    _write_json(options.json, sweep.means(curves))
    if options.plot:
        sweep.draw(curves, options.plot)


def _course(name: Any) -> Any:
    from locomotion.courses.kinds import KINDS

    if name not in KINDS:
        raise InputError(f"no course {name!r}; use one of {', '.join(KINDS)}")
    return name


def _stem(name: str) -> str:
    return Path(name).resolve().stem


def _check_folders(*paths: Path | None) -> None:
    """Before the work, so that none of it is lost."""
    for path in filter(None, paths):
        if path.is_dir():
            raise InputError(f"{path} is a folder; name a file")
        path.parent.mkdir(parents=True, exist_ok=True)


def _write_json(path: Path | None, content: dict[str, Any]) -> None:
    if path:
        path.write_text(json.dumps(content, indent=2) + "\n")


def _between(kind: Callable[[str], float], low: float, high: float) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not low <= kind(text) <= high:
            raise argparse.ArgumentTypeError(f"must be from {low} to {high}, not {text}")
        return kind(text)

    return number


def _path(text: str) -> Path:
    return Path(text).expanduser()


def _named(text: str) -> tuple[str, str]:
    name, _, place = text.partition("=")
    if not (name and place):
        raise argparse.ArgumentTypeError(f"must be as in jump=runs/jump, not {text}")
    return name, place


def _picture(text: str) -> Path:
    if Path(text).suffix.lower() not in (".png", ".svg", ".pdf"):
        raise argparse.ArgumentTypeError(f"must end in .png, .svg or .pdf, not {text}")
    return _path(text)


def _parser() -> argparse.ArgumentParser:
    description = "Train and judge simulated quadrupeds that walk on neural_scene's map."
    parser = argparse.ArgumentParser("neural-locomotion", description=description)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(run: Callable[[argparse.Namespace], None], summary: str) -> Callable[..., Any]:
        sub = commands.add_parser(
            run.__name__.strip("_").replace("_", "-"), help=summary, description=summary
        )
        sub.set_defaults(run=run)
        return sub.add_argument

    train = command(_train, "train a policy, or resume its run")
    train("-c", "--config", required=True, help="a YAML file, or a shipped config such as walk or erfi")
    train("-o", "--output", type=_path, metavar="DIR", help="the run's folder (default: runs/CONFIG)")
    train("--start-from", type=_path, metavar="NAME", help="begin a new run from a run's folder, or a policy")
    erfi = command(_train_erfi, "train or resume those of ERFI's policies that are missing")
    erfi(
        "-o",
        "--output",
        type=_path,
        default="runs",
        metavar="DIR",
        help="for the runs' folders (default: runs)",
    )
    erfi("--seeds", type=_between(int, 1, 100), default=3, help="of each variant (default: 3)")
    erfi("--anew", action="store_true", help="also train those that are shipped")
    for add in train, erfi:
        add("--minutes", type=_between(float, 0, 10**6), default=10**6, help="stop after this long")
        add(
            "--set",
            action="append",
            default=[],
            metavar="KEY=VALUE",
            help="as in task.erfi.limit=40; repeatable",
        )

    demo = command(_demo, "drive a robot in MuJoCo from its sensors to its joints, and draw a GIF")
    demo("-o", "--output", type=_path, default="demo.gif", metavar="FILE", help="default: demo.gif")
    demo("--course", default="scenario_c", help="such as scenario_b (default: %(default)s)")
    demo(
        "--navigator",
        default="navigate",
        metavar="NAME",
        help="its file or run's folder, or scripted (default: the shipped one)",
    )
    evaluate = command(_evaluate, "measure a policy's success in MuJoCo")
    curves = command(_curves, "measure success against difficulty, up to 1.2")
    show = command(_show, "draw one run in MuJoCo as a GIF, beside the robot's map")
    export = command(_export, "write a policy as ONNX, and its robot as MJCF")
    sweep = command(_sweep, "run the ERFI paper's tests of robustness in MuJoCo")
    for add in evaluate, show, export:
        add("name", metavar="NAME", help="a shipped policy such as walk, a policy's file, or a run's folder")
    for add in evaluate, show, demo:
        add(
            "--skill",
            type=_named,
            action="append",
            default=[],
            metavar="NAME=PLACE",
            help="for a scripted route, in place of the shipped skill; repeatable",
        )
    for add in evaluate, show, demo:
        add(
            "--difficulty",
            type=_between(float, 0, 1.5),
            default=0.8,
            help="1 is the paper's size (default: %(default)s)",
        )
    for add in erfi, sweep, curves:
        add("--jobs", type=_between(int, 1, 256), default=1, help="processes side by side (default: 1)")
    for add, perception in (evaluate, "truth"), (show, "model"):
        add(
            "--perception",
            choices=_PERCEPTIONS,
            default=perception,
            help="where the scan is from (default: %(default)s)",
        )
    for add, runs in (evaluate, 200), (sweep, 50), (curves, 50):
        add(
            "--runs",
            type=_between(int, 1, 10_000),
            default=runs,
            help="for each figure (default: %(default)s)",
        )
        add("--json", type=_path, metavar="FILE", help="also write the results here")
    for add in evaluate, show, demo, sweep, curves:
        add(
            "--seed",
            type=_between(int, 0, 2**32 - 1),
            default=0,
            help="of the courses and the noise (default: 0)",
        )
    evaluate("--course", action="append", help="such as stairs_up; repeatable (default: the policy's own)")
    show("--course", help="such as stairs_up (default: the policy's first)")
    show("-o", "--output", type=_path, metavar="FILE", help="default: NAME.gif")
    export("-o", "--output", type=_path, metavar="DIR", help="default: NAME_export")
    sweep("policies", nargs="*", metavar="NAME", help="policies to compare (default: the shipped erfi_ ones)")
    sweep(
        "--only", action="append", metavar="SWEEP", help="such as mass or mass_arm; repeatable (default: all)"
    )
    sweep("--points", type=_between(int, 2, 100), default=5, help="along each sweep (default: 5)")
    curves("policies", nargs="*", metavar="NAME", help="as for evaluate (default: the shipped skills)")
    curves("--perception", action="append", choices=_PERCEPTIONS, help="repeatable (default: truth)")
    curves("--points", type=_between(int, 2, 100), default=6, help="difficulties (default: 6)")
    for add in sweep, curves:
        add("--plot", type=_picture, metavar="FILE", help="draw the curves here")
    sweep("--journal", type=_path, metavar="FILE", help="keep each figure here, and skip those that it has")
    return parser
