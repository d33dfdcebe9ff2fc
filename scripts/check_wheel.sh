#!/usr/bin/env bash
# Install landa into a new environment outside the checkout, and run the quickstart from an empty
# folder. The optional argument is what to install; by default, a wheel built from this checkout.
set -euo pipefail
cd "$(dirname "$0")/.."
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

"${PYTHON:-python3}" -m venv "$scratch/env"
python="$scratch/env/bin/python"
if [ $# -eq 0 ]; then
  # Build from tracked files only, because a leftover build folder could hide a missing file.
  mkdir "$scratch/source"
  git ls-files -z | tar --null -T - -c | tar -x -C "$scratch/source"
  "$python" -m pip wheel --quiet --no-deps --wheel-dir "$scratch/wheel" "$scratch/source"
  set -- "$scratch"/wheel/*.whl
fi
"$python" -m pip install --quiet --no-compile "$1"

mkdir "$scratch/empty"
cd "$scratch/empty"
export LANDA_CACHE="$scratch/cache" LANDA_DATA="$scratch/data"
unset PYTHONPATH RAY_ADDRESS MLFLOW_TRACKING_URI
"$python" -m harness.sweep quickstart
test -s reports/quickstart/tables.md
"$python" -m harness.predict runs/quickstart/models/landa-outlined-* "$LANDA_DATA/digits/outlined" \
  --accuracy > /dev/null
"$python" -m harness.init "$LANDA_DATA/digits" --backbone tiny-digits > /dev/null
test -s "$(sed -n 's|^# yaml-language-server: $schema=file://||p' digits.yaml)"
test -e "$scratch"/env/lib/python*/site-packages/landa/py.typed
