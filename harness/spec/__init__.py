"""The sweep file, and the cells that it expands to. Nothing here reads an image or an array."""
