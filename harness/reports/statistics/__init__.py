"""The numbers in a report: mean scores, rankings, curves, confusions and confidence intervals."""
