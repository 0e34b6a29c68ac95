#!/usr/bin/env bash
# Usage: fuzz.sh graphs|data|planner|plans SECONDS [LIBFUZZER_FLAG...]
# Fuzzes one target under ASan and UBSan, and prints the coverage. The corpus and any finding stay
# in $MEMFIT_FUZZ_DIR/TARGET, by default under the cache, and the next run goes on from them.
set -euo pipefail
if [[ ! ${1:-} =~ ^(graphs|data|planner|plans)$ || ! ${2:-} =~ ^[1-9][0-9]*$ ]]; then
  sed -n '2,4s/^# //p' "${BASH_SOURCE[0]}" >&2
  exit 2
fi
cache=${MEMFIT_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/memfit}
folder=$(realpath -m "${MEMFIT_FUZZ_DIR:-$cache/fuzz}/$1")
cd "$(dirname "${BASH_SOURCE[0]}")/.."
prefix=$(tools/prefix.sh tools/env.txt)
./bazelw build --config=fuzz //fuzz
program=$(realpath bazel-bin/fuzz/fuzz)

rm -rf "$folder/seeds"
mkdir -p "$folder/corpus" "$folder/seeds"
(
  cd "$program.runfiles/memfit"
  ASAN_OPTIONS=malloc_context_size=2:quarantine_size_mb=64:handle_abort=1 \
    UBSAN_OPTIONS=print_stacktrace=1:abort_on_error=1 \
    "$program" "--target=$1" "--folder=$folder" "-max_total_time=$2" -timeout=30 -max_len=32768 \
    -rss_limit_mb=4096 -mutate_depth=2 -entropic_scale_per_exec_time=1 -print_final_stats=1 \
    "-artifact_prefix=$folder/" "${@:3}" "$folder/corpus" "$folder/seeds"
)
"$prefix/bin/python3" fuzz/coverage.py "$prefix/bin/x86_64-conda-linux-gnu-" "$program" "$folder/reached"
