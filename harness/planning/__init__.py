"""From a sweep file to its cells. Planning reads no image and no array."""
