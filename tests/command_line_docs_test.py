"""The examples of --help, and of the pages on the command line and the formats, run as written."""

import re
import shlex
import tomllib
from pathlib import Path

import numpy as np
import pytest
from program import (
    floats,
    in_scratch_folder,  # noqa: F401
    memfit,
    save_network,
)

ROOT = Path().absolute()
COMMANDS = ["run", "plan", "pack", "verify", "convert"]


def page(name):
    return (ROOT / "docs" / name).read_text()


def help_of(*command):
    result = memfit(*command, "--help")
    assert result.returncode == 0
    return result.stdout


def run_examples(text):
    """A synopsis has a placeholder in capitals where an example has a file."""
    examples = re.findall(r"^ +memfit (\w+ +[a-z].*)$", text, re.MULTILINE)
    assert examples
    for example in examples:
        result = memfit(*shlex.split(example))
        assert result.returncode == 0, (example, result.stderr)


@pytest.mark.parametrize("name", ["command-line.md", "formats.md"])
def test_the_examples_of_a_page(name):
    Path("examples").symlink_to(ROOT / "examples")
    for file, text in re.findall(r"as `(\S+)`:\n\n```\w+\n(.*?)```", page(name), re.DOTALL):
        Path(file).write_text(text)
    run_examples(page(name))


@pytest.mark.parametrize("command", [[], ["run"], ["plan"], ["pack"]])
def test_the_examples_of_the_help(command):
    save_network()
    np.save("x.npy", floats(1, 3, 7, 6))
    Path("buffers.csv").write_text("id,lower,upper,size\na,0,2,64\nb,1,3,32\n")
    run_examples(help_of(*command))


def test_the_help_and_the_page_have_the_same_commands_and_flags():
    def flags(text):
        return set(re.findall(r"--[a-z][a-z0-9-]+", text))

    assert all(command in help_of() for command in COMMANDS)
    in_help = {command: flags(help_of(command)) - {"--output"} for command in COMMANDS}
    on_page = flags(page("command-line.md"))
    assert in_help["run"] | in_help["plan"] <= on_page <= flags(help_of()).union(*in_help.values())


def test_the_version_is_the_package_s():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    result = memfit("--version")
    assert (result.returncode, result.stdout) == (0, f"memfit {version}\n")
