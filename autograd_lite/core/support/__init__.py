"""What the core and the rest of the package share: modes, checked input, and messages."""
