"""What happens when a gradient is not finite: masks, constant elements and `detect_nan`."""
