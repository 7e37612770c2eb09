"""The register machine: an interpreter for long programs on scalars and small arrays."""
