"""What each column is: its role, shape and counts."""
