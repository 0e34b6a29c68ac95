load("//bazel:rules.bzl", "memfit_library", "memfit_objects", "memfit_test")

package(default_visibility = ["//visibility:public"])

memfit_library(
    name = "error",
    hdrs = ["error.h"],
)

memfit_library(
    name = "pack",
    srcs = ["pack.cc"],
    hdrs = ["pack.h"],
    deps = [
        "//c/internal",
        "//planner/packing",
    ],
)

memfit_library(
    name = "plan",
    srcs = ["plan.cc"],
    hdrs = ["plan.h"],
    deps = [
        "//c/internal",
        "//planner/embed",
    ],
)

memfit_library(
    name = "model",
    srcs = ["model.cc"],
    hdrs = ["model.h"],
    deps = [
        "//api:model",
        "//api/internal:option_names",
        "//c/internal",
        "//runtime:dlpack",
    ],
)

LIBRARIES = [
    ":model",
    ":pack",
    ":plan",
    "//planner/packing:table",
    "//planner/packing:verify",
    "//report",
]

memfit_objects(
    name = "objects",
    deps = LIBRARIES,
)

# The install tree's library, with the C++ API too. Not cc_shared_library, which drops the -l flags
# of the prebuilt dependencies.
cc_binary(
    name = "libmemfit.so",
    srcs = [":objects"],
    linkopts = [
        "-Wl,-soname,libmemfit.so",
        "-Wl,-z,defs",
    ],
    linkshared = True,
    tags = ["nosan"],
    deps = LIBRARIES,
)

memfit_test(
    name = "c_test",
    data = ["//examples/runtime:running_sum.txtpb"],
    deps = [
        ":model",
        ":pack",
        ":plan",
    ],
)
