"""The table of methods by data set and target, which opens a report and is `landa table`'s output.

`scores` has its input, `columns` and `rows` arrange that by a layout, and `table` formats it.
"""
