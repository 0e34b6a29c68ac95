cc_binary(
    name = "decode",
    srcs = ["decode.cc"],
    copts = ["-O0"],
    visibility = ["//tests:__subpackages__"],
    deps = ["//api:model"],
)
