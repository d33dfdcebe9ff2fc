"""Planning, which expands a sweep file into cells without reading any image or array."""
