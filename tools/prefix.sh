#!/usr/bin/env bash
# Usage: prefix.sh SPEC_FILE
# Prints the path of a conda-forge prefix that holds the packages of SPEC_FILE, and creates it first
# if it is missing. Needs no root: only micromamba, or else Python 3 with pip.
set -euo pipefail
spec=$1
cache=${MEMFIT_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/memfit}
# The path is in every compiler command line, so a new pin rebuilds everything.
prefix=$cache/env-$(grep -v '^#' "$spec" | sha256sum | cut -c1-12)

install() {
  if type -P micromamba; then
    MAMBA_ROOT_PREFIX=$cache/mamba \
      micromamba create -y -p "$prefix" --override-channels -c conda-forge --file "$spec"
  else
    python3 -m pip install --upgrade --only-binary=:all: --target "$cache/rattler" 'py-rattler>=0.20,<0.31' &&
      PYTHONPATH=$cache/rattler RATTLER_CACHE_DIR=$cache/rattler-cache \
        python3 "$(dirname "${BASH_SOURCE[0]}")/install_prefix.py" "$spec" "$prefix"
  fi
}

if [[ ! -e $prefix/.complete ]]; then
  mkdir -p "$cache"
  exec 9>"$cache/lock"
  flock 9
  if [[ ! -e $prefix/.complete ]]; then
    echo "Installing the packages of $spec into $prefix (once)" >&2
    rm -rf "$prefix"
    if ! install >"$cache/install.log" 2>&1; then
      tail -n 20 "$cache/install.log" >&2
      echo "The installation failed. It needs micromamba, or Python 3 with pip, and a network." >&2
      exit 1
    fi
    touch "$prefix/.complete"
  fi
fi
echo "$prefix"
