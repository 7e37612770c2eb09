"""Parts of `Posterior`: profiles, samples, extrapolation, the summary and saving."""
