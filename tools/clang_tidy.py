"""Usage: clang_tidy.py FILE...  Run by lint.sh, from the root, with the linters on the PATH.

Checks those of the files that Bazel compiles, and each header through one source that includes it.
A pass is remembered under a hash of all that decided it, so only what has changed is checked again.
It also writes compile_commands.json, which serves clangd too.
"""

import functools
import hashlib
import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

JOBS = 2
TRIPLE = "x86_64-conda-linux-gnu"
# Without the precompiled headers, clang also finds a source that lacks an include.
GCC_ONLY_FLAGS = ("-fvect-cost-model", "-fno-canonical-system-headers", "-frandom-seed", "-include")


def output_of(*command: str) -> str:
    return subprocess.check_output(command, text=True)


def clang_command(gcc_command: list[str]) -> list[str]:
    compiler, *flags = gcc_command
    prefix = Path(compiler).parent.parent
    return [
        # By its whole path, from which the tools find its own headers.
        str(shutil.which("clang-21")),
        "--driver-mode=g++",
        *(flag for flag in flags if not flag.startswith(GCC_ONLY_FLAGS)),
        # Clang must read the pinned GCC's standard library, and not the system's.
        f"--sysroot={prefix / TRIPLE / 'sysroot'}",
        f"--gcc-install-dir={next((prefix / 'lib/gcc' / TRIPLE).iterdir())}",
        # Most of the time goes to the libraries' templates. This skips those that are not used.
        "-fdelayed-template-parsing",
        "-w",
    ]


def compile_commands() -> dict[str, list[str]]:
    """The command for each source of the project. Generates the headers, and compiles nothing."""
    output_of("./bazelw", "build", "--output_groups=compilation_prerequisites_INTERNAL_", "//...")
    query = output_of("./bazelw", "aquery", "--output=jsonproto", 'mnemonic("CppCompile", //...)')
    commands = {}
    for action in json.loads(query)["actions"]:
        command = action["arguments"]
        source = command[command.index("-c") + 1]
        if not source.startswith(("bazel-out/", "external/")):
            commands[source] = clang_command(command)
    return commands


def write_database(commands: dict[str, list[str]], directory: Path) -> None:
    entries = [
        {"directory": str(directory), "file": source, "arguments": command}
        for source, command in commands.items()
    ]
    Path("compile_commands.json").write_text(json.dumps(entries, indent=1))


def files_read(directory: Path) -> dict[str, list[Path]]:
    """For each source in the database: itself, then all that it includes."""
    database = "-compilation-database=compile_commands.json"
    rules = output_of("clang-scan-deps", database, "-j", str(JOBS))
    reads = {}
    for rule in rules.replace("\\\n", "").splitlines():
        paths = [directory / name for name in rule.split()[1:]]
        reads[str(paths[0].relative_to(directory))] = [resolved(path) for path in paths]
    return reads


@functools.cache
def resolved(path: Path) -> Path:
    return path.resolve()


@functools.cache
def digest(path: Path) -> bytes:
    return hashlib.sha256(path.read_bytes()).digest()


def choose_sources(files: list[str], reads: dict[str, list[Path]]) -> list[str]:
    sources = [file for file in files if file in reads]
    for header in (resolved(Path(file)) for file in files if file.endswith(".h")):
        readers = [source for source in reads if header in reads[source]]
        if readers and not set(readers) & set(sources):
            sources.append(min(readers, key=lambda source: len(reads[source])))
    return sources


def check(source: str, command: list[str], reads: list[Path], directory: Path) -> bool:
    settings = [Path(".clang-tidy"), Path("tools/lint_env.txt")]
    key = hashlib.sha256(json.dumps(command).encode() + b"".join(map(digest, settings + reads)))
    passed = cache_folder() / key.hexdigest()
    if passed.exists():
        return True
    tidy = ["clang-tidy", "--quiet", "-p=.", "--config-file=.clang-tidy", str(directory / source)]
    result = subprocess.run(tidy, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if result.returncode != 0:
        print(result.stdout.replace(f"{directory}/", ""), end="", flush=True)
        return False
    passed.touch()
    return True


@functools.cache
def cache_folder() -> Path:
    """Beside the prefixes, so that every checkout shares it."""
    folder = Path(output_of("tools/prefix.sh", "tools/lint_env.txt").strip()).parent / "clang-tidy"
    folder.mkdir(exist_ok=True)
    return folder


def main(files: list[str]) -> int:
    commands = compile_commands()
    directory = Path(output_of("./bazelw", "info", "execution_root").strip())
    write_database(commands, directory)
    reads = files_read(directory)
    # The largest go first, so that none is left to run alone at the end.
    sources = sorted(choose_sources(files, reads), key=os.path.getsize, reverse=True)
    with ThreadPoolExecutor(JOBS) as pool:
        passes = list(pool.map(lambda s: check(s, commands[s], reads[s], directory), sources))
    return 0 if all(passes) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
