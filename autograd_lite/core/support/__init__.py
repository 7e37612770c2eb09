"""Helpers for the core and the rest of the package: modes, input checks and messages."""
