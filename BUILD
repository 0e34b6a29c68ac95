exports_files([
    "LICENSE",
    "docs/command-line.md",
    "docs/formats.md",
    "docs/operators.md",
    "pyproject.toml",
])

filegroup(
    name = "manual",
    srcs = glob(["docs/*.md"]),
    visibility = ["//tests:__subpackages__"],
)

alias(
    name = "memfit",
    actual = "//cli:memfit",
    visibility = ["//visibility:public"],
)
