"""Accuracy and speed beside other mappers. Run from a checkout: `python -m eval.accuracy --help`."""
