"""The work of `bayes.fit`: estimating the prior and the noise, and calibrating the result."""
