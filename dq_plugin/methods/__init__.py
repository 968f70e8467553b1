"""The methods that score a row by itself. Each writes a graph, and no scoring code."""
