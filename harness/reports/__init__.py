"""Build a sweep's report from the runs folder only. The entry point is `writing.write_report`."""
