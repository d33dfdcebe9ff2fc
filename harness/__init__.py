"""The sweep harness, which tunes, evaluates and compares the methods in `landa`.

Data flows as: sweep file → plan → images → embeddings → trials → MLflow and reports.
"""

import sys
from pathlib import Path

# With an editable install, a folder named landa in the current one, such as the checkout itself,
# would hide the package. Python prefers a real package anywhere on its path.
if (_root := str(Path(__file__).parents[1])) not in sys.path:
    sys.path.append(_root)
