"""All else that a node offers: an ndarray's methods, protocols, and micrograd's attributes."""
