"""Tables with a row for each event: parsed into cells, given a layout, and written back."""
