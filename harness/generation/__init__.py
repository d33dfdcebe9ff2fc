"""Restyling source images to look like another domain. Needs diffusers, an optional extra."""
