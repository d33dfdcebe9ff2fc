"""The ImageNet templates are open_clip's, and a later process has them without importing it."""

import json
import subprocess
import sys

from harness.store.files import cache_folder

EXPAND = """
import json, sys
from harness.embeddings.prompts import expand
print(json.dumps([expand("imagenet"), "open_clip" in sys.modules]))
"""


def test_open_clip_is_imported_only_if_the_cached_templates_are_missing_or_damaged(own_cache):
    def expand():
        return json.loads(subprocess.check_output([sys.executable, "-c", EXPAND]))

    templates, imported = expand()
    assert (len(templates), imported) == (80, True)
    assert "a bad photo of a {}." in templates
    assert expand() == [templates, False]
    [path] = cache_folder().glob("templates/*")
    path.write_bytes(path.read_bytes().replace(b"bad", b"sad"))
    assert expand() == [templates, True]
