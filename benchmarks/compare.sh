#!/usr/bin/env bash
# Usage: compare.sh speed|avx2 FOLDER [--openvino] [--threads N...] [--rounds N] [--only NAME...]
#        compare.sh first FOLDER [--threads N...] [--rounds N] [--only NAME...]
#        compare.sh decode MODEL [--threads N...] [--rounds N]
#        compare.sh memory FOLDER [--budgets] [--rounds N] [--only NAME...]
#        compare.sh quantized MODEL... [--avx2] [--without PART...] [--threads N...] [--rounds N]
#        compare.sh real MODEL... [--threads N...] [--shapes N] [--rounds N]
#        compare.sh layers MODEL...
#        compare.sh sweep [--check-only] [--only OP...]
#        compare.sh agree [--first SEED] [--count N] [--quantized]
# Measures memfit beside ONNX Runtime, on each .onnx file in FOLDER or on each op alone, or compares
# their outputs on random graphs.
set -euo pipefail
root=$(dirname "$(realpath "${BASH_SOURCE[0]}")")/..
peer=$("$root/tools/prefix.sh" "$root/benchmarks/env.txt")
toolchain=$("$root/tools/prefix.sh" "$root/tools/env.txt")
install() { "$peer/bin/python" -m pip install --quiet --upgrade --root-user-action=ignore "$@"; }
compile() { "$toolchain/bin/x86_64-conda-linux-gnu-g++" -std=c++20 -O1 "$@"; }
preloadable() { compile -shared -fPIC "$root/benchmarks/$1.cc" -Wl,-rpath,"$toolchain/lib" -o "$peer/lib/$1.so"; }
build_ort_bytes() {
  compile "$root/benchmarks/ort_bytes.cc" -I"$peer/include/onnxruntime/core/session" \
    -L"$peer/lib" -lonnxruntime -Wl,-rpath,"$peer/lib",--allow-shlib-undefined -o "$peer/bin/ort_bytes"
}
measure() { exec "$peer/bin/python" -B "$root/benchmarks/$1.py" "${@:2}"; }
with_package() {
  (cd "$root" && ./bazelw build //python:memfit/_memfit.so)
  package=$(mktemp -d)
  trap 'rm -r "$package"' EXIT
  mkdir "$package/memfit"
  ln -s "$root"/python/memfit/*.py "$root/bazel-bin/python/memfit/_memfit.so" "$package/memfit"
  (PYTHONPATH=$package:$root/benchmarks measure "$@")
}
install onnxruntime onnx
# What OpenVINO would bring along is only its telemetry.
[[ $* != *--openvino* && ${1:-} != quantized ]] || install --no-deps openvino
(cd "$root" && ./bazelw build //:memfit //examples/decode)
memfit=(--memfit "$root/bazel-bin/cli/memfit")
case ${1:-} in
  speed) measure beside_ort "${memfit[@]}" "${@:2}" ;;
  avx2)
    preloadable hide_avx512
    LD_PRELOAD=$peer/lib/hide_avx512.so ONEDNN_MAX_CPU_ISA=AVX2 measure beside_ort "${memfit[@]}" "${@:2}"
    ;;
  first) measure first_result "${memfit[@]}" "${@:2}" ;;
  decode) measure decode --program "$root/bazel-bin/examples/decode/decode" "${@:2}" ;;
  sweep) with_package sweep "${memfit[@]}" "${@:2}" ;;
  memory)
    build_ort_bytes
    preloadable probe
    measure memory "${memfit[@]}" --ort-bytes "$peer/bin/ort_bytes" --probe "$peer/lib/probe.so" "${@:2}"
    ;;
  quantized)
    build_ort_bytes
    preloadable hide_avx512
    measure quantized "${memfit[@]}" --ort-bytes "$peer/bin/ort_bytes" \
      --hide-avx512 "$peer/lib/hide_avx512.so" "${@:2}"
    ;;
  real) measure real_files "${memfit[@]}" "${@:2}" ;;
  layers) measure quantized_layers "${memfit[@]}" "${@:2}" ;;
  agree) with_package random_graphs/agree "${@:2}" ;;
  *) echo "compare.sh: say speed, avx2, first, decode, memory, quantized, real, layers, sweep or agree first" >&2 && exit 2 ;;
esac
