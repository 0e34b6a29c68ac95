#!/usr/bin/env bash
# Usage: compare.sh FOLDER [--threads N...] [--rounds N] [--only NAME...]
# Prints memfit's memory and time beside ONNX Runtime's, for each .onnx file in FOLDER.
set -euo pipefail
root=$(dirname "$(realpath "${BASH_SOURCE[0]}")")/..
peer=$("$root/tools/prefix.sh" "$root/benchmarks/env.txt")
toolchain=$("$root/tools/prefix.sh" "$root/tools/env.txt")
"$peer/bin/python" -m pip install --quiet --upgrade --root-user-action=ignore onnxruntime
if [[ ! $peer/bin/ort_bytes -nt $root/benchmarks/ort_bytes.cc ]]; then
  "$toolchain/bin/x86_64-conda-linux-gnu-g++" -std=c++20 -O1 "$root/benchmarks/ort_bytes.cc" \
    -I"$peer/include/onnxruntime/core/session" -L"$peer/lib" -lonnxruntime \
    -Wl,-rpath,"$peer/lib",--allow-shlib-undefined -o "$peer/bin/ort_bytes"
fi
(cd "$root" && ./bazelw build //:memfit)
exec "$peer/bin/python" "$root/benchmarks/beside_ort.py" \
  --memfit "$root/bazel-bin/cli/memfit" --ort-bytes "$peer/bin/ort_bytes" "$@"
