"""What a posterior gives besides its Gaussian: profiles, samples, a summary and a file."""
