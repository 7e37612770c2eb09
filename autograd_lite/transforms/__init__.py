"""Derivatives of functions, and ways to add operations."""
