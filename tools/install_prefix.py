"""Installs conda-forge packages where there is no conda client.

Usage: install_prefix.py SPEC_FILE PREFIX
"""

import asyncio
import os
import sys
from pathlib import Path

import rattler


def match_spec(line: str) -> str:
    """conda's NAME=VERSION=BUILD, in the spelling that rattler takes."""
    name, *rest = line.split("=")
    return " ".join([name, *[version + ".*" for version in rest[:1]], *rest[1:]])


async def install(spec_file: Path, prefix: Path) -> None:
    lines = spec_file.read_text().splitlines()
    specs = [match_spec(line) for line in lines if line and not line.startswith("#")]
    machine = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], specs, virtual_packages=machine)
    await rattler.install(records, prefix, show_progress=False)


if __name__ == "__main__":
    asyncio.run(install(Path(sys.argv[1]), Path(sys.argv[2])))
    os._exit(0)  # rattler's worker threads can crash an interpreter that is shutting down.
