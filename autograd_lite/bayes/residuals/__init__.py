"""Tests of a fit's residuals, and the warnings and covariances that follow from them."""
