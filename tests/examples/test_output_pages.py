import re
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[2] / "docs"


def run_examples(page):
    names = {}
    exec("".join(re.findall(r"```python\n(.*?)```", (DOCS / page).read_text(encoding="utf-8"), re.S)), names)
    return names


def test_the_controller_page_runs_and_its_table_is_true():
    names = run_examples("controllers.md")
    table = re.findall(
        r"^\| `(\w+)`.*?(\d+)×(\d+).* ([\d.]+) \|$", (DOCS / "controllers.md").read_text("utf-8"), re.M
    )
    assert len(table) == 4
    for preset, nx, ny, value in table:
        scan = names["scene"].height_scan(preset=preset)
        assert len(scan) == int(nx) * int(ny) and scan.mean() == pytest.approx(float(value), rel=0.1)


def test_the_runs_page_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    run_examples("runs.md")
    assert capsys.readouterr().out.startswith("3 0.2 ")
