"""`lightning fit` and `neural-scene fit`. Lightning parses the options; this reads the config files."""

import json
from pathlib import Path

from data_gen.config_files import read_yaml

_PACKAGE = Path(__file__).parents[1]
_CONFIG_FLAGS = ("-c", "--config")


def run(words: list[str]) -> None:
    arguments: list[str] = []
    for word in words:
        flag, equals, value = word.partition("=")
        if equals and flag in _CONFIG_FLAGS:
            arguments += [flag, _config_text(value)]
        else:
            arguments.append(_config_text(word) if arguments and arguments[-1] in _CONFIG_FLAGS else word)

    from neural_scene.training.fit import fit

    fit(arguments)


def _config_text(name: str) -> str:
    """Read a config like every other YAML file of ours. `configs/NAME.yaml` also works outside a checkout."""
    path = Path(name).expanduser()
    if not path.exists() and (_PACKAGE / path).is_file():
        path = _PACKAGE / path
    return json.dumps(read_yaml(path))
