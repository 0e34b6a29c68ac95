#!/usr/bin/env bash
# Usage: pytest.sh PYTHON MEMFIT TEST_FILE. The tests find the program in $MEMFIT.
set -euo pipefail
MEMFIT=$(realpath "$2") exec "$(realpath "$1")" -B -m pytest -q -p no:cacheprovider \
  --basetemp="$TEST_TMPDIR/pytest" --junitxml="$XML_OUTPUT_FILE" "${@:3}"
