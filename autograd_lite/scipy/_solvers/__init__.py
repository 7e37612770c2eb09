"""ODEs, integrals and roots as operations, and the tracing of their callbacks."""
