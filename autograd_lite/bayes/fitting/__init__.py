"""The work of `bayes.fit`: the prior, the noise, and the check on their width."""
