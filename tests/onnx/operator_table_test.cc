// Keeps the table in docs/operators.md true to the op definitions. To rewrite it:
//
//   ./bazelw run //tests/onnx:onnx_test -- --gtest_filter=OperatorTable.*
#include <cstdlib>

#include "absl/strings/str_join.h"
#include "memfit/base/file.h"
#include "memfit/base/internal/testing.h"
#include "memfit/graph/op.h"
#include "memfit/kernels/cpu/cpu_target.h"
#include "memfit/kernels/reference/reference_target.h"

namespace memfit {
namespace {

constexpr std::string_view kHeader =
    "| Op | Inputs | Attributes | Types | Runs as |\n|---|---|---|---|---|\n";

std::string Inputs(const Op& op) {
  return absl::StrJoin(op.inputs, ", ", [&](std::string* out, const InputSpec& input) {
    const std::string_view mark = op.FindAttribute(input.name) != nullptr ? "*" : "";
    const std::string_view count = input.arity == Arity::kOne        ? ""
                                   : input.arity == Arity::kOptional ? "?"
                                                                     : "...";
    absl::StrAppend(out, mark, input.name, mark, count);
  });
}

std::string OwnAttributes(const Op& op) {
  std::vector<std::string_view> names;
  for (const AttributeSpec& attribute : op.attributes) {
    if (std::ranges::count(op.inputs, attribute.name, &InputSpec::name) == 0)
      names.push_back(attribute.name);
  }
  return absl::StrJoin(names, ", ");
}

std::string Types(TypeSet types) {
  constexpr std::pair<TypeSet, std::string_view> kSets[] = {
      {kTensors, "all"}, {kNumbers, "numbers"}, {kSigned, "signed"}, {kFloats, "floats"}};
  std::vector<std::string_view> names;
  for (const auto& [set, name] : kSets) {
    if ((types & set) != set) continue;
    names.push_back(name);
    types &= ~set;
  }
  for (const DType dtype : kDTypes) {
    if (types & SetOf(dtype)) names.push_back(Name(dtype));
  }
  return absl::StrJoin(names, ", ");
}

std::string_view RunsAs(const Op& op, const CpuTarget& target) {
  if (op.view != nullptr) return "view";
  if (op.has_bodies) return "sub-plans";
  if (target.HasKernel(op)) return op.elementwise ? "tuned, fused" : "tuned";
  if (op.expand != nullptr) return "other ops";
  return ReferenceTarget().HasKernel(op) ? "reference" : "is only planned";
}

std::string Table() {
  const CpuTarget target(1);
  std::string table(kHeader);
  for (const Op& op : AllOps()) {
    absl::StrAppend(&table, "| ", op.name, op.in_onnx ? "" : " †", " | ", Inputs(op), " | ",
                    OwnAttributes(op), " | ", Types(op.types), " | ", RunsAs(op, target), " |\n");
  }
  return table;
}

TEST(OperatorTable, MatchesTheDefinitions) {
  const std::string page(Must(ReadFile("docs/operators.md")));
  const std::string current = page.substr(0, page.find(kHeader)) + Table();
  if (const char* checkout = std::getenv("BUILD_WORKSPACE_DIRECTORY")) {
    EXPECT_OK(WriteFile(absl::StrCat(checkout, "/docs/operators.md"), absl::Cord(current)));
  } else {
    EXPECT_EQ(page, current);
  }
}

TEST(OperatorTable, EveryOpThatBindingKeepsHasAReferenceKernel) {
  const ReferenceTarget target;
  for (const Op& op : AllOps()) {
    EXPECT_TRUE(target.HasKernel(op) || op.expand != nullptr || op.has_bodies || &op == &OpaqueOp())
        << op.name;
  }
}

}  // namespace
}  // namespace memfit
