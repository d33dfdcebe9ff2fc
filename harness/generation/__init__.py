"""Restyling source images as another domain, with diffusers, which is an optional extra."""
