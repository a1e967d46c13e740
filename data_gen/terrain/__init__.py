"""Worlds: solids, and a route that a robot can walk through them."""

from data_gen.terrain.families import DEFAULT_MIX, FAMILIES, PAPER_FAMILIES, build_world
from data_gen.terrain.world import Brief, World

__all__ = ["DEFAULT_MIX", "FAMILIES", "PAPER_FAMILIES", "Brief", "World", "build_world"]
