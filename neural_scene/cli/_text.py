"""Printing names that come from a user's files."""

import sys
from typing import TextIO


def show(text: str, stream: TextIO | None = None) -> None:
    """Print `text`, escaping what the terminal's encoding lacks."""
    stream = stream or sys.stdout
    encoding = stream.encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding), file=stream)
