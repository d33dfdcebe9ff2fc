#!/usr/bin/env bash
# Install landa into a new environment outside the checkout, and run its commands from an empty
# folder: first from a wheel of this checkout, and then from a git URL of its HEAD. The optional
# argument is what to install in place of both.
set -euo pipefail
cd "$(dirname "$0")/.."
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
unset PYTHONPATH RAY_ADDRESS MLFLOW_TRACKING_URI

"${PYTHON:-python3}" -m venv "$scratch/env"
python="$scratch/env/bin/python" landa="$scratch/env/bin/landa" git_url=""
if [ $# -eq 0 ]; then
  # Build from tracked files only, because a leftover build folder could hide a missing file.
  mkdir "$scratch/source"
  git ls-files -z | tar --null -T - -c | tar -x -C "$scratch/source"
  "$python" -m pip wheel --quiet --no-deps --wheel-dir "$scratch/wheel" "$scratch/source"
  # Copy HEAD to a new repository. The checkout may be shallow, as in CI, and pip's filtered clone
  # of a shallow repository makes git 2.39 start processes without end.
  git init --quiet "$scratch/repository"
  git archive HEAD | tar -x -C "$scratch/repository"
  git -C "$scratch/repository" add --force --all
  git -C "$scratch/repository" -c user.name=landa -c user.email=landa@localhost \
    commit --quiet --no-verify --no-gpg-sign --message HEAD
  git_url="git+file://$scratch/repository"
  set -- "$scratch"/wheel/*.whl
fi
"$python" -m pip install --quiet --no-compile "$1"

mkdir "$scratch/empty"
cd "$scratch/empty"
export LANDA_CACHE="$scratch/cache" LANDA_DATA="$scratch/data"

check_commands() {
  "$landa" --version
  "$python" -m harness --help > /dev/null
  rm -rf reports digits.yaml
  "$landa" sweep quickstart
  test -s reports/quickstart/tables.md
  models=(runs/quickstart/models/landa-outlined-*)
  "$landa" predict "${models[0]}" "$LANDA_DATA/digits/outlined" --accuracy > /dev/null
  "$landa" init "$LANDA_DATA/digits" --backbone tiny-digits > /dev/null
  test -s "$(sed -n 's|^# yaml-language-server: $schema=file://||p' digits.yaml)"
  test -e "$scratch"/env/lib/python*/site-packages/landa/py.typed
}

check_commands
if [ -n "$git_url" ]; then
  # The dependencies and the finished trials are kept, so this second check is short.
  "$python" -m pip install --quiet --no-compile --no-deps --force-reinstall "$git_url"
  check_commands
fi
