"""What every model needs before and after its own fitting: settings, rows, bins, a threshold and drift."""
