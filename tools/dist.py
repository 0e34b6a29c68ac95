"""Builds the relocatable install tree. Run by dist.sh, with the Python of package_env.txt."""

import argparse
import json
import re
import shutil
import subprocess
import sys
import tempfile
import tomllib
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILT = ROOT / "bazel-bin"
PACKAGING = Path(sys.prefix)

PROGRAM = "cli/memfit"
CUDA = "kernels/cuda/driver/libmemfit_cuda.so"
# It has the CUDA runtime linked in. A toolkit from NVIDIA's wheels has the second.
CUDA_LICENCES = ["EULA.txt", "dist-info/nvidia_cuda_runtime-*/licenses/*"]

# The process's own serve: a second copy beside them would share some of their state.
SYSTEM_LIBRARIES = ("libstdc++.so", "libgcc_s.so")
NEWEST_VERSIONS = {"GLIBCXX": (3, 4, 30), "CXXABI": (1, 3, 13)}  # Those of GCC 12.
SHIM = "libmemfit_shim.so"
SHIMMED = re.compile("_M_replace_cold|__cxa_call_terminate")

# Every header directly in these folders is installed, and no other.
PUBLIC_FOLDERS = [
    "api",
    "base",
    "c",
    "graph",
    "graph/tensor",
    "kernels/cpu",
    "planner",
    "planner/embed",
    "planner/packing",
    "planner/verify",
    "report",
    "runtime",
    "runtime/host",
]

# Conda packages whose code is compiled in. Those of the bundled libraries are looked up.
COMPILED_IN = {"cli11", "dlpack", "eigen", "libstdcxx", "nlohmann_json", "onnx"}

# Names that another Python package may define too, from another version or build.
SHARED_NAMES = re.compile("[Aa]bsl|protobuf|utf8_range|dnnl|hwy")


def output_of(*command: str | Path) -> str:
    return subprocess.check_output(command, cwd=ROOT, text=True)


def patchelf(*arguments: str | Path) -> str:
    return output_of(PACKAGING / "bin/patchelf", *arguments)


def copy(source: Path, destination: Path) -> Path:
    destination.parent.mkdir(parents=True, exist_ok=True)
    destination.unlink(missing_ok=True)
    return shutil.copyfile(source, destination)


class Tree:
    """Programs and libraries, with all that they load from the toolchain in lib/."""

    def __init__(self, folder: Path, toolchain: Path) -> None:
        self.folder = folder
        self.toolchain = toolchain
        self.binaries: list[Path] = []
        self.bundled: dict[str, Path] = {}
        self.cuda_licences: list[Path] = []
        self.versions: dict[str, set[str]] = defaultdict(set)  # With the shim's symbols in each.

    def binutil(self, name: str, *arguments: str | Path) -> str:
        return output_of(self.toolchain / f"bin/x86_64-conda-linux-gnu-{name}", *arguments)

    def build(self, library: str, destination: str) -> None:
        """Adds the program, `library`, and the CUDA back end if there is a toolkit."""
        folder, name = library.split("/", 1)
        output_of("./bazelw", "build", "//:memfit", f"//{folder}:{name}")
        self.add(BUILT / PROGRAM, "bin/memfit")
        self.add(BUILT / library, destination)
        if CUDA in output_of("./bazelw", "cquery", "--output=files", "deps(//:memfit, 3)"):
            self.add_cuda()
        self.add_shim()

    def add(self, source: Path, destination: str) -> None:
        binary = copy(source, self.folder / destination)
        binary.chmod(0o755)
        self.binaries.append(binary)
        # First, because stripping a file that patchelf has rewritten can corrupt it.
        self.binutil("strip", "--strip-unneeded", binary)
        up = "../" * destination.count("/")
        # RPATH, unlike RUNPATH, comes before LD_LIBRARY_PATH.
        patchelf("--force-rpath", "--set-rpath", f"$ORIGIN/{up}lib", binary)
        if self.needs_shim(binary):
            patchelf("--replace-needed", "libstdc++.so.6", SHIM, binary)
        for name in patchelf("--print-needed", source).split():
            library = self.toolchain / "lib" / name
            if (
                library.exists()
                and name not in self.bundled
                and not name.startswith(SYSTEM_LIBRARIES)
            ):
                self.bundled[name] = library
                self.add(library, f"lib/{name}")

    def add_cuda(self) -> None:
        """It looks for NVIDIA's libraries on the loader's path, and then where they are now."""
        libraries = patchelf("--print-rpath", BUILT / CUDA).strip().split(":")[-1]
        self.add(BUILT / CUDA, "lib/libmemfit_cuda.so")
        patchelf("--set-rpath", f"$ORIGIN:{libraries}", self.folder / "lib/libmemfit_cuda.so")
        toolkit = Path(libraries).parent
        self.cuda_licences = [file for name in CUDA_LICENCES for file in toolkit.glob(name)]

    def needs_shim(self, binary: Path) -> bool:
        listing = self.binutil("nm", "-Dj", "--undefined-only", binary)
        needed = False
        for name, family, number in re.findall(r"(\S+)@(GLIBCXX|CXXABI)_([\d.]+)", listing):
            symbols = self.versions[f"{family}_{number}"]
            if tuple(map(int, number.split("."))) > NEWEST_VERSIONS[family]:
                if not SHIMMED.search(name):
                    sys.exit(f"{binary.name} needs {name}, which libstdcxx_shim.cc must add")
                symbols.add(f"{name};")
                needed = True
        return needed

    def add_shim(self) -> None:
        """The loader asks it for every version of libstdc++'s, so it names the empty ones too."""
        nodes = [f"{name} {{ {' '.join(sorted(each))} }};" for name, each in self.versions.items()]
        with tempfile.NamedTemporaryFile("w") as script:
            print(*nodes, "HIDDEN { local: *; };", file=script, flush=True)
            shim = self.folder / "lib" / SHIM
            flags = [
                "-O2",
                "-fPIC",
                "-shared",
                "-s",
                f"-Wl,-soname,{SHIM},--version-script={script.name}",
            ]
            self.binutil("g++", *flags, ROOT / "tools/libstdcxx_shim.cc", "-o", shim)
        patchelf("--remove-rpath", shim)

    def isolate(self) -> None:
        """Renames the bundled libraries and their symbols, so that no other copy stands in."""
        symbols = self.binutil(
            "nm", "-DUj", "--without-symbol-versions", *self.bundled.values()
        ).split()
        shared = {name for name in symbols if SHARED_NAMES.search(name) and ":" not in name}
        private = {name: name.replace("lib", "libmemfit_", 1) for name in self.bundled}
        needed = [word for old, new in private.items() for word in ("--replace-needed", old, new)]
        with tempfile.NamedTemporaryFile("w") as renames:
            print(*(f"{name} {name}.memfit" for name in shared), sep="\n", file=renames, flush=True)
            for binary in self.binaries:
                patchelf("--rename-dynamic-symbols", renames.name, binary)
                patchelf(*needed, binary)
                if binary.name in private:
                    patchelf("--set-soname", private[binary.name], binary)
                    binary.rename(binary.with_name(private[binary.name]))

    def add_licences(self, folder: str, others: set[str]) -> None:
        copy(ROOT / "LICENSE", self.folder / folder / "LICENSE")
        for licence in self.cuda_licences:
            copy(licence, self.folder / folder / "third_party/cuda" / licence.name)
        files = {f"lib/{name}" for name in self.bundled}
        records = [*self.toolchain.glob("conda-meta/*.json"), *PACKAGING.glob("conda-meta/*.json")]
        for package in (json.loads(record.read_text()) for record in records):
            if package["name"] in COMPILED_IN | others or files & set(package["files"]):
                for licence in licences_of(package):
                    inside = str(licence).rpartition("/licenses/")[2]
                    name = f"{package['name']}-{package['version']}/{inside}"
                    copy(licence, self.folder / folder / "third_party" / name)


def licences_of(package: dict[str, str]) -> list[Path]:
    """Most are only in the package as it was downloaded, which the cache keeps."""
    unpacked = Path(package["extracted_package_dir"])
    found = [file for file in unpacked.glob("*/licenses/**/*") if file.is_file()]
    if not found:
        sys.exit(
            f"{unpacked} has no licence. Remove memfit's cache, so that it is installed again."
        )
    return found


def public_headers() -> set[Path]:
    headers = {header for folder in PUBLIC_FOLDERS for header in (ROOT / folder).glob("*.h")}
    for header in headers:
        for name in re.findall('#include "memfit/(.*)"', header.read_text()):
            if ROOT / name not in headers:
                raise SystemExit(f"{header} includes {name}, which is not installed")
    return headers


def add_development_files(tree: Tree) -> None:
    for header in public_headers():
        copy(header, tree.folder / "include/memfit" / header.relative_to(ROOT))
    for name in "absl", "dlpack":
        shutil.copytree(
            tree.toolchain / "include" / name, tree.folder / "include" / name, dirs_exist_ok=True
        )
    for schema in ROOT.glob("proto/*.proto"):
        copy(schema, tree.folder / "include/memfit/proto" / schema.name)
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    abseil = " ".join(f"-l:{name}" for name in sorted(tree.bundled) if name.startswith("libabsl"))
    for template in (ROOT / "tools/dist").iterdir():
        folder = "lib/pkgconfig" if template.suffix == ".pc" else "lib/cmake/memfit"
        text = template.read_text().replace("@VERSION@", version).replace("@ABSEIL@", abseil)
        copy(template, tree.folder / folder / template.name).write_text(text)


def main() -> None:
    parser = argparse.ArgumentParser(prog="dist.sh")
    parser.add_argument("DIR", type=Path)
    parser.add_argument("--python", action="store_true", help="the native files of the wheel")
    parser.add_argument("--toolchain", type=Path, required=True, help=argparse.SUPPRESS)
    flags = parser.parse_args()
    tree = Tree(flags.DIR.resolve(), flags.toolchain)
    if flags.python:
        tree.build("python/memfit/_memfit.so", "_memfit.so")
        tree.isolate()
        tree.add_licences("licenses", {"nanobind"})
    else:
        tree.build("c/libmemfit.so", "lib/libmemfit.so")
        add_development_files(tree)
        tree.add_licences("share/licenses/memfit", set())


if __name__ == "__main__":
    try:
        main()
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"dist.sh: {error}")
