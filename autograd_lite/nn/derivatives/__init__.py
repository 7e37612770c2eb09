"""A model's Jacobians and Hessians."""
