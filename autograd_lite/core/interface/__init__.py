"""The rest of a node's interface: ndarray methods, protocols and micrograd's attributes."""
