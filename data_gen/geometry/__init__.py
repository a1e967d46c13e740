"""Solids as (M, 3, 3) arrays of outward, counter-clockwise triangles, and questions about them."""
