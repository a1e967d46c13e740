import dataclasses
import json

import numpy as np
import pytest
import safetensors.numpy
from PIL import Image

pytest.importorskip("mujoco.batch", reason="needs MuJoCo, from the locomotion extra")

import mujoco

from locomotion.cli import main
from locomotion.evaluation import curves, sweep
from locomotion.evaluation.perception import ElevationMapper, MappedSight
from locomotion.evaluation.runs import evaluate, play, stage
from locomotion.learning.settings import load_training
from locomotion.physics.mjcf import mjcf
from locomotion.policy import Policy, load_policy, shipped_names
from locomotion.robots import load_robot
from locomotion.tasks.observation import layout, scan_points
from locomotion.tasks.sight import TrueSight
from neural_scene import InputError


def limp(config, *overrides):
    """A policy that only ever asks for the rest pose."""
    task = load_training(config, overrides).task
    size = sum(part.size for part in layout(task.senses).values())
    return Policy([(np.zeros((size, 12), np.float32), np.zeros(12, np.float32))], task, 0)


def test_the_shipped_walker_crosses_its_courses(tmp_path):
    assert (
        main(["evaluate", "walk", "--difficulty", "0.4", "--runs", "10", "--json", str(tmp_path / "a")]) == 0
    )
    result = json.loads((tmp_path / "a").read_text())
    assert result["success"] >= 0.8 and len(result["success_by_course"]) == 5
    assert 20 < result["peaks"]["torque"]["most"] <= 80


@pytest.mark.parametrize("name", ["climb_up", "climb_down", "jump", "crouch"])
def test_the_shipped_skills_cross_large_obstacles(name):
    assert evaluate(load_policy(name), difficulty=0.7, runs=6, seed=0, perception="truth")["success"] > 0.6


def test_standing_still_is_no_success():
    policy = limp("walk", "task.speed=[9, 9]")
    assert evaluate(policy, difficulty=0, runs=3, seed=0, perception="blind")["success"] == 0


@pytest.mark.parametrize("mapper", ["model", "elevation"])
def test_a_map_from_the_sensors_gives_nearly_the_true_scan(mapper, request):
    mappers = [request.getfixturevalue("model") if mapper == "model" else ElevationMapper()]
    policy = limp("walk")
    sight = MappedSight(mappers, policy.task.senses, np.random.default_rng(0))
    environment = stage(policy, ["stairs_up"], 0.8, sight, np.random.default_rng(0))
    for _ in zip(range(15), play(policy, environment, sight), strict=False):
        pass
    points = scan_points(policy.task.senses) * 1.2
    seen, true = (s.look(environment.state, environment.boxes, points)[0, 0] for s in (sight, TrueSight()))
    raised = true > true.min() + 0.1
    assert raised.any() and np.median(np.abs(seen - true)[raised]) < 0.05
    assert 0 < np.median(np.abs(seen - true)) < 0.04


def test_curves_keep_each_result_in_its_place(tmp_path, monkeypatch, capsys):
    def evaluate(agent, *, difficulty, perception, **_):
        success = (1.2 - difficulty) * (perception == "truth")
        return {"difficulty": difficulty, "success": success, "success_interval": [0, 1]}

    monkeypatch.setattr(curves, "evaluate", evaluate)
    perceptions = ["--perception", "blind", "--perception", "truth"]
    assert main(["curves", "walk", "--points", "3", *perceptions, "--plot", str(tmp_path / "a.png")]) == 0
    rows = [line.split()[-3:] for line in capsys.readouterr().out.splitlines()]
    assert rows == [["0.4", "0.8", "1.2"], ["0%"] * 3, ["80%", "40%", "0%"]] and Image.open(
        tmp_path / "a.png"
    )


def test_the_sweeps_change_the_robot():
    robot = sweep.altered(load_robot("anymal_d"), sweep.Conditions(mass=40, knee=0.1, arm=True))
    model = mujoco.MjModel.from_xml_string(mjcf(robot))
    assert model.body("base").mass[0] == pytest.approx(44.84) and model.body("base").ipos[2] > 0.03
    assert model.body("RH_KFE").pos[2] == pytest.approx(-0.385)


def test_sweep_writes_each_variants_mean(tmp_path, monkeypatch):
    names = []
    for config, setting in ("randomised", "seed=0"), ("erfi", "seed=0"), ("erfi", "task.erfi.limit=40"):
        names.append(str(tmp_path / str(len(names))))
        policy = limp(config, setting)
        policy.layers[0][1][:] = len(names)
        policy.save(tmp_path / names[-1])
    monkeypatch.setattr(sweep, "success", lambda p, c, *_: c.arm * (c.mass < 50) * p.task.erfi.limit / 40)
    outputs = ["--json", str(tmp_path / "a.json"), "--plot", str(tmp_path / "a.png")]
    assert main(["sweep", *names, "--only", "mass", "--only", "mass_arm", "--points", "2", *outputs]) == 0
    expected = {"erfi_50": {"mass": 0, "mass_arm": 0.375}, "randomised": {"mass": 0, "mass_arm": 0.25}}
    assert json.loads((tmp_path / "a.json").read_text()) == expected and Image.open(tmp_path / "a.png")


def test_a_sweep_measures_nothing_twice(tmp_path, monkeypatch):
    asked, journal, policy = [], tmp_path / "journal", limp("erfi")
    monkeypatch.setattr(sweep, "success", lambda p, c, *_: asked.append(c) or c.torque / 100)

    def run(*names, policy=policy, runs=1):
        return sweep.sweep([policy], names, points=2, runs=runs, seed=0, journal=journal)["erfi_50"]

    run("push_length", "torque")
    assert len(asked) == 3  # Both begin with nothing changed.
    assert run("torque")["torque"].tolist() == [[0, 0.75]] and len(asked) == 3
    run("torque", runs=2)
    run("torque", policy=dataclasses.replace(policy, layers=[(w + 1, b) for w, b in policy.layers]))
    assert len(asked) == 7
    journal.write_text("some other file")
    with pytest.raises(InputError, match="not a journal"):
        run("torque")


def test_the_table_sets_the_gain_over_rfi_beside_the_papers():
    policies = [limp("erfi", f"task.erfi.variant={variant}") for variant in ("rfi", "erfi_c", "erfi_c")]
    curves = {"rfi": {"mass": np.array([[0.6, 0.2]])}, "erfi_c": {"mass": np.array([[1, 0.4], [0.6, 0.2]])}}
    rows = [line.split() for line in sweep.table(policies, curves).splitlines()]
    assert rows[1] == ["seeds", "1", "2"] and rows[3] == ["mass", "40%", "55%"]
    assert rows[4][-2:] == ["+0", "+15"] and rows[5][-1] == "+41"


def test_a_robot_that_collapses_fails_the_sweep():
    assert sweep.success(limp("erfi"), sweep.Conditions(gravity=-90), runs=2, seed=0) == 0


def test_show_draws_a_moving_picture(tmp_path):
    policy = limp("walk")
    # It lies down, which ends the run.
    policy.layers[0][1][:] = np.tile([0, 3, -4], 4) * np.repeat([1, -1], 6)
    policy.save(tmp_path / "policy.safetensors")
    assert main(["show", str(tmp_path), "--perception", "truth", "-o", str(tmp_path / "a.gif")]) == 0
    gif = Image.open(tmp_path / "a.gif")
    first = np.array(gif.convert("RGB"), int)
    assert gif.n_frames > 2 and ((first[..., 0] - first[..., 1]) > 100).sum() > 1000


def test_the_export_acts_as_the_policy_does(tmp_path, monkeypatch):
    monkeypatch.setenv("ORT_DISABLE_TELEMETRY", "1")
    onnxruntime = pytest.importorskip("onnxruntime", reason="needs onnxruntime")
    assert main(["export", "walk", "-o", str(tmp_path)]) == 0
    session = onnxruntime.InferenceSession(tmp_path / "walk.onnx")
    size = sum(json.loads(session.get_modelmeta().custom_metadata_map["observation"]).values())
    x = np.random.default_rng(0).normal(size=(7, size)).astype(np.float32)
    expected = load_policy("walk")([x]).clip(-6, 6)
    np.testing.assert_allclose(session.run(None, {"observation": x})[0], expected, atol=1e-4)
    model = mujoco.MjModel.from_xml_path(str(tmp_path / "anymal_d.xml"))
    data = mujoco.MjData(model)
    mujoco.mj_resetDataKeyframe(model, data, 0)
    mujoco.mj_step(model, data, 200)
    assert 0.4 < data.qpos[2] < 0.59 and "ANYbotics" in (tmp_path / "NOTICE").read_text()


@pytest.mark.parametrize("name", sorted(set(shipped_names()) - {"navigate"}))
def test_shipped_policies_fit_their_observations(name):
    policy = load_policy(name)
    assert len(policy.layers[0][0]) == sum(part.size for part in layout(policy.task.senses).values())


def test_wrong_policies_are_refused_in_one_line(tmp_path, capsys):
    (tmp_path / "torn").write_bytes(b"\0" * 20)
    safetensors.numpy.save_file({}, tmp_path / "newer", {"format": "locomotion policy", "version": "2"})
    safetensors.numpy.save_file({}, tmp_path / "other")
    problems = {"torn": "cannot read", "newer": "upgrade", "other": "not a policy", "absent": "walk"}
    for name, message in problems.items():
        assert main(["evaluate", str(tmp_path / name)]) == 1
        (line,) = capsys.readouterr().err.splitlines()
        assert message in line
    assert main(["sweep", "walk"]) == 1 and "velocity" in capsys.readouterr().err
