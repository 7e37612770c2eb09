"""The register machine, which runs long straight programs on scalars and small arrays."""
