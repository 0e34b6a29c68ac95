"""Usage: coverage.py BINUTILS_PREFIX PROGRAM REACHED [--missed]

Prints how many source lines of each folder a run of the fuzzer reached. A line counts if a basic
block starts on it, in code that is instrumented and linked. --missed lists the other lines.
"""

import collections
import os
import re
import subprocess
import sys
from pathlib import Path

Line = tuple[str, int]


def output_of(*command: str, given: str = "") -> str:
    return subprocess.run(command, input=given, capture_output=True, text=True, check=True).stdout


def call_sites(binutils: str, program: str) -> list[int]:
    """The address after each call that reports a block. Such a call takes five bytes."""
    command = [binutils + "objdump", "--disassemble", "--no-show-raw-insn", program]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as listing:
        assert listing.stdout
        calls = (line for line in listing.stdout if line.endswith(b"_cov_trace_pc>\n"))
        return [int(line.split(b":")[0], 16) + 5 for line in calls]


def lines_of(binutils: str, program: str, sites: list[int]) -> dict[int, Line]:
    """Leaves out headers, and closing braces, whose blocks clean up after an exception."""
    given = "".join(f"{site - 1:x}\n" for site in sites)
    places = output_of(binutils + "addr2line", "--exe", program, given=given).splitlines()
    matches = (re.search(r"/((?:graph|planner)/[\w/]+\.cc):(\d+)", place) for place in places)
    lines = {site: (m[1], int(m[2])) for site, m in zip(sites, matches, strict=True) if m}
    texts = {file: Path(file).read_text().splitlines() for file, _ in set(lines.values())}
    return {
        site: (file, number)
        for site, (file, number) in lines.items()
        if not re.fullmatch(r"\s*[});]+\s*(//.*)?", texts[file][number - 1])
    }


def main(binutils: str, program: str, reached_path: str, *flags: str) -> None:
    lines = lines_of(binutils, program, call_sites(binutils, program))
    sites = map(int, Path(reached_path).read_text().split())
    reached = {lines[site] for site in sites if site in lines}
    folders = collections.defaultdict(set)
    for line in lines.values():
        folders[os.path.dirname(line[0])].add(line)
    for folder, known in sorted(folders.items()):
        count = len(known & reached)
        print(f"{folder:16} {count:5} of {len(known):5} lines {count / len(known):4.0%}")
        if "--missed" in flags:
            for file, number in sorted(known - reached):
                print(f"  {file}:{number}")


if __name__ == "__main__":
    main(*sys.argv[1:])
