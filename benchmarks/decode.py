"""Times greedy decoding of a model for examples/decode beside ONNX Runtime. compare.sh sets it up.

The time runs from the first token, which follows the prompt, to the last. memfit plans each anew.
"""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from beside_ort import open_session, print_head, print_row

PROMPT = [464, 1266, 835, 284, 3613, 4088, 318]
TOKENS = 128


def decode_ours(program: str, model: Path) -> tuple[float, list[int]]:
    command = [program, str(model), *map(str, [1 + TOKENS, *PROMPT])]
    with subprocess.Popen(command, stdout=subprocess.PIPE, bufsize=0) as process:
        assert process.stdout is not None
        text = process.stdout.read(1)
        start = time.perf_counter()
        text += process.stdout.readline()
        return time.perf_counter() - start, [int(word) for word in text.split()]


def decode_theirs(model: Path, threads: int) -> tuple[float, list[int]]:
    session = open_session(model, threads)
    ports = session.get_inputs()
    feed = [np.array([PROMPT])]
    for port in ports[1:]:
        feed.append(np.zeros([n if isinstance(n, int) else 0 for n in port.shape], np.float32))
    tokens, times = [], []
    for _ in range(1 + TOKENS):
        feed = session.run(None, {port.name: x for port, x in zip(ports, feed, strict=True)})
        tokens.append(feed[0].item())
        times.append(time.perf_counter())
    return times[-1] - times[0], tokens


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("--program", required=True)
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--rounds", type=int, default=3, help="each side's best counts")
    args = parser.parse_args()
    cores = sorted(os.sched_getaffinity(0))
    print_head(["Threads", "ms a token", "ORT", "Speed"])
    for threads in args.threads:
        os.sched_setaffinity(0, cores[:threads])  # The example takes all that it may.
        ours, theirs = [], []
        for _ in range(args.rounds):
            theirs.append(decode_theirs(args.model, threads))
            ours.append(decode_ours(args.program, args.model))
            if ours[-1][1] != theirs[-1][1]:
                print(f"the tokens differ:\n{ours[-1][1]}\n{theirs[-1][1]}", file=sys.stderr)
                return 1
        own, other = (1000 * min(times)[0] / TOKENS for times in (ours, theirs))
        print_row([str(threads), f"{own:.2f}", f"{other:.2f}", f"{other / own:.2f}"])
    return 0


if __name__ == "__main__":
    sys.exit(main())
