"""The one exception that bad settings, meshes and datasets raise."""


class DataError(ValueError):
    """A setting or a file that cannot be used. The message names the cause and the remedy."""
