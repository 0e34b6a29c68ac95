exports_files([
    "LICENSE",
    "docs/command-line.md",
    "docs/formats.md",
    "docs/operators.md",
])

alias(
    name = "memfit",
    actual = "//cli:memfit",
    visibility = ["//visibility:public"],
)
