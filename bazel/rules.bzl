"""The rules that memfit's packages are written with."""

def memfit_library(name, deps = [], copts = [], **kwargs):
    """A cc_library that sees Abseil, and whose headers are included as "memfit/PACKAGE/FILE"."""

    # The precompiled header is for optimised code.
    precompiles = "-O0" not in copts
    native.cc_library(
        name = name,
        copts = copts + (["-includebazel/library_headers.h"] if precompiles else []),
        implementation_deps = [Label("//bazel:library_headers")] if precompiles else [],
        deps = deps + [Label("//bazel:abseil")],
        include_prefix = "memfit/" + native.package_name(),
        strip_include_prefix = "/" + native.package_name(),
        **kwargs
    )

def memfit_test(name, srcs = None, deps = [], copts = [], size = "medium", **kwargs):
    """A GoogleTest program, from NAME.cc by default. Its own code is not optimised, to build quickly."""
    native.cc_test(
        name = name,
        srcs = srcs or [name + ".cc"],
        copts = ["-O0", "-includebazel/test_headers.h"] + copts,
        size = size,
        deps = deps + [Label("//base/internal:testing"), Label("//bazel:test_headers")],
        **kwargs
    )

def memfit_cli_test(name, data = [], size = "medium", **kwargs):
    """Runs NAME.py under pytest, with the path of the memfit program in $MEMFIT."""
    arguments = ["@python//:python3.12", "//:memfit", name + ".py"]
    native.sh_test(
        name = name,
        srcs = ["//bazel:pytest.sh"],
        args = ["$(rootpath %s)" % label for label in arguments],
        data = arguments + data,
        size = size,
        **kwargs
    )

def _objects_impl(ctx):
    merged = cc_common.merge_cc_infos(cc_infos = [dep[CcInfo] for dep in ctx.attr.deps])
    libraries = [each for linked in merged.linking_context.linker_inputs.to_list() for each in linked.libraries]
    return DefaultInfo(files = depset([file for each in libraries for file in each.pic_objects]))

memfit_objects = rule(
    doc = "Every object file of `deps`, for a shared library that keeps what it does not call itself.",
    implementation = _objects_impl,
    attrs = {"deps": attr.label_list(providers = [CcInfo])},
)

def memfit_proto_library(name, src, imports = [], deps = [], **kwargs):
    """Compiles one schema, which protobuf then knows as "memfit/PACKAGE/FILE".

    Args:
      name: The name of the C++ library.
      src: The .proto file, checked in or generated.
      imports: The .proto files of this package that it imports.
      deps: The libraries of those files.
      **kwargs: Passed to cc_library.
    """
    folder = "memfit/" + native.package_name()
    stem = "%s/%s" % (folder, src.removesuffix(".proto"))
    native.genrule(
        name = name + "_generate",
        srcs = [src] + imports,
        outs = [stem + ".pb.cc", stem + ".pb.h"],
        tools = ["@com_google_protobuf//:protoc"],
        cmd = "$(location @com_google_protobuf//:protoc) --cpp_out=$(RULEDIR) " +
              "-I%s=$$(dirname $(location %s)) %s.proto" % (folder, src, stem),
    )
    native.cc_library(
        name = name,
        srcs = [stem + ".pb.cc"],
        hdrs = [stem + ".pb.h"],
        includes = ["."],
        deps = deps + ["@com_google_protobuf//:protobuf"],
        **kwargs
    )
