"""The confidence intervals and comparisons on which a report's verdict rests."""
