"""Our speed and quality beside the peers, measured in one run: `make bench`."""
