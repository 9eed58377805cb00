"""What the columns of a table mean: their roles, and the labels, events and times in them."""
