"""Showing why the recogniser chose its words for one recording."""
