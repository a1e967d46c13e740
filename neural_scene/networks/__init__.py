"""Stateless torch modules, their stored weights, and the fast inference path."""
