#!/usr/bin/env bash
# Usage: compare.sh speed FOLDER [--threads N...] [--rounds N] [--only NAME...]
#        compare.sh memory FOLDER [--budgets] [--rounds N] [--only NAME...]
#        compare.sh sweep [--only OP...]
#        compare.sh agree [--first SEED] [--count N]
# Measures memfit beside ONNX Runtime, on each .onnx file in FOLDER or on each op alone, or compares
# their outputs on random graphs.
set -euo pipefail
root=$(dirname "$(realpath "${BASH_SOURCE[0]}")")/..
peer=$("$root/tools/prefix.sh" "$root/benchmarks/env.txt")
toolchain=$("$root/tools/prefix.sh" "$root/tools/env.txt")
"$peer/bin/python" -m pip install --quiet --upgrade --root-user-action=ignore onnxruntime onnx
compile() { "$toolchain/bin/x86_64-conda-linux-gnu-g++" -std=c++20 -O1 "$@"; }
if [[ ! $peer/bin/ort_bytes -nt $root/benchmarks/ort_bytes.cc ]]; then
  compile "$root/benchmarks/ort_bytes.cc" -I"$peer/include/onnxruntime/core/session" \
    -L"$peer/lib" -lonnxruntime -Wl,-rpath,"$peer/lib",--allow-shlib-undefined -o "$peer/bin/ort_bytes"
fi
(cd "$root" && ./bazelw build //:memfit)
programs=(--memfit "$root/bazel-bin/cli/memfit" --ort-bytes "$peer/bin/ort_bytes")
case ${1:-} in
  speed) exec "$peer/bin/python" -B "$root/benchmarks/beside_ort.py" "${programs[@]}" "${@:2}" ;;
  sweep) exec "$peer/bin/python" -B "$root/benchmarks/sweep.py" "${programs[@]:0:2}" "${@:2}" ;;
  memory)
    compile -shared -fPIC "$root/benchmarks/probe.cc" -Wl,-rpath,"$toolchain/lib" -o "$peer/lib/probe.so"
    exec "$peer/bin/python" -B "$root/benchmarks/memory.py" "${programs[@]}" --probe "$peer/lib/probe.so" "${@:2}"
    ;;
  agree)
    (cd "$root" && ./bazelw build //python:memfit/_memfit.so)
    package=$(mktemp -d)
    trap 'rm -r "$package"' EXIT
    mkdir "$package/memfit"
    ln -s "$root"/python/memfit/*.py "$root/bazel-bin/python/memfit/_memfit.so" "$package/memfit"
    PYTHONPATH=$package "$peer/bin/python" -B "$root/benchmarks/random_graphs/agree.py" "${@:2}"
    ;;
  *) echo "compare.sh: say speed, memory, sweep or agree first" >&2 && exit 2 ;;
esac
