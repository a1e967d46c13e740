import dataclasses

from neural_scene.cli import main
from neural_scene.sensors import InputSettings, SensorSettings, load_settings
from tests.bags.walks import Ros
from tests.examples.pages import blocks, text_of


def test_the_python_examples_run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Ros(1).save(tmp_path / "walk.bag", Ros(1).walk(0.5))
    assert main(["inspect", "walk.bag", "--save", "robot.yaml"]) == 0
    for code in blocks("bags.md", "python"):
        exec(code, {})
    assert capsys.readouterr().out.count("Health(") == 5


def test_the_yaml_example_loads_and_every_key_is_described(tmp_path):
    (tmp_path / "robot.yaml").write_text(*blocks("bags.md", "yaml"))
    assert load_settings(tmp_path / "robot.yaml").for_topic("/utlidar/cloud").max_range == 6
    keys = [field.name for kind in (InputSettings, SensorSettings) for field in dataclasses.fields(kind)]
    assert [key for key in keys if f"`{key}`" not in text_of("bags.md")] == []
