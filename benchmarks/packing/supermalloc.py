"""Gives SuperMalloc (`pip install omnimalloc`) MiniMalloc's flags, for compare.py.

It has no notion of alignment. The time that is printed leaves out Python's start and the files.
"""

import argparse
import time
from pathlib import Path

from omnimalloc import _cpp  # type: ignore[import-not-found]
from omnimalloc.allocators import supermalloc  # type: ignore[import-not-found]
from solvers import read_rows, write_rows

THREADS = 3  # One for each of its default orders.


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--input", type=Path, required=True)
    parser.add_argument("--output", type=Path, required=True)
    parser.add_argument("--capacity", type=int, required=True)
    parser.add_argument("--timeout", type=lambda text: float(text.removesuffix("s")))
    parser.add_argument("--minimize_capacity", action="store_true")
    flags = parser.parse_args()
    buffers = tuple(
        _cpp.Allocation(row["id"], int(row["size"]), int(row["lower"]), int(row["upper"]))
        for row in read_rows(flags.input)
    )
    start = time.process_time()
    if flags.minimize_capacity:
        solution = supermalloc.SupermallocAllocator(flags.timeout, num_threads=THREADS).solve(
            buffers
        )
    else:
        bound = flags.capacity + 1  # Exclusive.
        # It goes on until it meets the max load. A full buffer at a time of its own makes that the
        # capacity, so that it stops at the first fit, as the others do.
        end = max(buffer.end for buffer in buffers)
        filler = _cpp.Allocation("filler", flags.capacity, end, end + 1)
        whole = _cpp.Partition.from_allocations((*buffers, filler))
        orders = ["".join(keys) for keys in supermalloc.DEFAULT_HEURISTICS]
        members = [whole.reorder(order).with_bound(bound) for order in orders]
        every_rule = [True] * 5
        solution = _cpp.try_solve_many(members, bound, None, *every_rule, flags.timeout, THREADS)
    print(f"cpu_seconds={time.process_time() - start:.6f}")
    if solution is not None:
        rows = [{"id": placed.id, "offset": str(placed.offset)} for placed in solution.allocations]
        write_rows(flags.output, rows)


if __name__ == "__main__":
    main()
