#!/usr/bin/env bash
# ./run_local.sh [ARGS]        set up on first use, then run the job on this machine
# ./run_local.sh test [ARGS]   the same set-up, then the tests; ARGS go to pytest
set -euo pipefail

project=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
venv=$project/.venv

find_python() {
  for candidate in ${PYTHON:-python3 python3.11 python3.12 python3.13}; do
    if "$candidate" -c 'import sys; sys.exit(not (3, 11) <= sys.version_info[:2] <= (3, 13))' 2>/dev/null; then
      echo "$candidate"
      return
    fi
  done
  echo "error: Python 3.11, 3.12 or 3.13 is needed. Install one, or name it: PYTHON=/path/to/python $0" >&2
  exit 2
}

# Installs once for each set of extras, and again when the requirements change or the folder moves.
install() {
  local extras=$1 stamp=$venv/.installed$1 wanted python
  wanted="$project $(cat "$project/pyproject.toml" "$project/constraints.txt" | cksum)"
  [ "$(cat "$stamp" 2>/dev/null)" != "$wanted" ] || return 0
  echo "Installing into $venv. This happens once, and takes a few minutes." >&2
  if [ ! -x "$venv/bin/python" ]; then
    python=$(find_python)
    "$python" -m venv "$venv"
  fi
  "$venv/bin/python" -m pip install --quiet --disable-pip-version-check --constraint "$project/constraints.txt" uv >&2
  "$venv/bin/python" -m uv --native-tls --quiet pip install --python "$venv/bin/python" --compile-bytecode \
    --constraint "$project/constraints.txt" --editable "$project$extras" >&2
  echo "$wanted" >"$stamp"
  echo "$wanted" >"$venv/.installed"
}

if [ "${1:-}" = test ]; then
  shift
  install '[test]'
  cd "$project"
  exec "$venv/bin/python" -m pytest --numprocesses=2 --dist=loadgroup "$@"
fi
install ''
exec "$venv/bin/python" -m beam_pipeline.main --runner=DirectRunner "$@"
