"""A user's own terrain: read a mesh file, make solids of it, and find a route over them."""

from data_gen.meshes.loading import load_solids
from data_gen.meshes.routes import mesh_world

__all__ = ["load_solids", "mesh_world"]
