"""What the end-to-end tests and the lab share."""
