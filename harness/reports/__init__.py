"""A sweep's report, made from the runs folder alone. `writing.write_report` writes it."""
