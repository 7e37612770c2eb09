"""The special cases behind door.py: other modes, written arrays, and input to be converted."""
