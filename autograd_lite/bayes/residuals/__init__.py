"""What the residuals say of a fit, and the warnings and covariances that follow."""
