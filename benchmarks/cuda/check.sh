#!/usr/bin/env bash
# Usage: check.sh conformance | kernels | sanitizer TOOL | models [NAME...] | benchmark [NAME...] | concat
# Runs one part of the checks, from the bundle that tools/gpu_check.sh makes. See docs/cuda.md.
set -euo pipefail
here=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
part=${1:?$(sed -n 's/^# Usage/usage/p' "${BASH_SOURCE[0]}")}
shift

# Where the system has no cuBLASLt or cuDNN, those that came with PyTorch serve. They come last,
# because libmemfit_cuda.so looks in the toolkit first, and cuDNN's parts must be of one install.
wheels=$(python3 -c '
import importlib.util, pathlib
spec = importlib.util.find_spec("nvidia")
roots = spec.submodule_search_locations if spec else []
print(*(f":{lib}" for root in roots for lib in pathlib.Path(root).glob("*/lib")), sep="")')
libraries=$here/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}:/usr/local/cuda/lib64$wheels
with_libraries() { LD_LIBRARY_PATH=$libraries "$@"; }

# Without a GPU the tests would be skipped, and that must not look like a pass.
with_libraries "$here/bin/memfit" run "$here/resnet18.txtpb" --device cuda >/dev/null

tests=$here/bin/real_gpu
case $part in
  conformance) with_libraries "$tests" --gtest_filter='*DeviceConformance*' ;;
  kernels) with_libraries "$tests" --gtest_filter='*GpuCases*' ;;
  sanitizer)
    # Some tests have an allocation refused on purpose, and the random graphs would take too long.
    with_libraries compute-sanitizer --tool "${1:-memcheck}" --report-api-errors no \
      --error-exitcode 1 "$tests" --gtest_filter="${2:--*RandomGraphs*}"
    ;;
  models | benchmark | concat)
    # PyTorch must not load this bundle's libraries.
    python3 "$here/beside_torch.py" --programs "$here/bin" --libraries "$libraries" "$part" "$@"
    ;;
  *)
    echo "there is no part '$part'" >&2
    exit 2
    ;;
esac
