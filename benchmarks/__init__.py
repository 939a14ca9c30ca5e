"""Measurements beside peers. Run them as modules, from the project's root."""
