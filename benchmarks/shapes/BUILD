cc_binary(
    name = "shapes",
    srcs = ["shapes.cc"],
    copts = ["-O1"],
    deps = ["//api:model"],
)
