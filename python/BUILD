load("//bazel:rules.bzl", "memfit_cli_test")

cc_binary(
    name = "memfit/_memfit.so",
    srcs = [
        "gil.cc",
        "gil.h",
        "module.cc",
    ],
    additional_linker_inputs = ["exports.lds"],
    copts = [
        "-Os",
        "-fvisibility=hidden",
    ],
    linkopts = ["-Wl,--version-script=$(location exports.lds)"],
    linkshared = True,
    local_defines = ["NB_DOMAIN=memfit"],
    tags = ["nosan"],
    deps = [
        "//base:cores",
        "//c:model",
        "//c:pack",
        "@nanobind",
    ],
)

filegroup(
    name = "package",
    srcs = glob(["memfit/*.py"]) + [":memfit/_memfit.so"],
    visibility = ["//tests:__subpackages__"],
)

memfit_cli_test(
    name = "memfit_test",
    data = [":package"],
    env = {"PYTHONPATH": "python"},
    # Python cannot load an instrumented module. //c:c_test covers what is under it.
    tags = ["nosan"],
)

memfit_cli_test(
    name = "arrays_test",
    data = [":package"],
    env = {"PYTHONPATH": "python"},
    tags = ["nosan"],
)

memfit_cli_test(
    name = "dtypes_test",
    data = [":package"],
    env = {"PYTHONPATH": "python"},
    tags = ["nosan"],
)

memfit_cli_test(
    name = "exit_test",
    data = [":package"],
    env = {"PYTHONPATH": "python"},
    tags = ["nosan"],
)
