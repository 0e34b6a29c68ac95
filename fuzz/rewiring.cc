#include "memfit/fuzz/rewiring.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "memfit/graph/op.h"
#include "memfit/proto/document.pb.h"

namespace memfit::fuzz {

std::string Graft(const std::string& stock, const std::string& scion, Random& random) {
  proto::Document document, other;
  if (!document.ParseFromString(stock) || !other.ParseFromString(scion)) return stock;
  proto::Graph &graph = *document.mutable_graph(), &added = *other.mutable_graph();
  if (graph.nodes().empty() || added.inputs().empty()) return stock;
  const proto::Node& feeder = OneOf(graph.nodes(), random);
  if (feeder.outputs().empty()) return stock;
  const std::string replaced = added.inputs(0).name(), suffix = absl::StrCat("_", random() % 1000);
  const auto rename = [&](std::string& name) {
    if (!name.empty()) name = name == replaced ? feeder.outputs(0) : name + suffix;
  };
  added.mutable_inputs()->DeleteSubrange(0, 1);
  for (proto::Value& input : *added.mutable_inputs()) rename(*input.mutable_name());
  for (proto::Tensor& constant : *added.mutable_constants()) rename(*constant.mutable_name());
  for (proto::Node& node : *added.mutable_nodes()) {
    std::ranges::for_each(*node.mutable_inputs(), rename);
    std::ranges::for_each(*node.mutable_outputs(), rename);
  }
  for (proto::Output& output : *added.mutable_outputs()) {
    rename(*output.mutable_name());
    rename(*output.mutable_value());
  }
  added.clear_values();
  added.clear_spaces();
  if (random() % 2 == 0) graph.clear_outputs();
  graph.MergeFrom(added);
  return document.SerializeAsString();
}

std::string SetAttribute(const std::string& file, Random& random) {
  proto::Document document;
  if (!document.ParseFromString(file) || document.graph().nodes().empty()) return file;
  proto::Node& node = OneOf(*document.mutable_graph()->mutable_nodes(), random);
  const Op* op = FindOp(node.op());
  if (op == nullptr || op->attributes.empty()) return file;
  const AttributeSpec& spec = OneOf(op->attributes, random);
  auto& attributes = *node.mutable_attributes();
  const auto old = std::ranges::find(attributes, spec.name, &proto::Attribute::name);
  proto::Attribute& attribute = old != attributes.end() ? *old : *attributes.Add();
  attribute.set_name(spec.name);
  if (std::holds_alternative<int64_t>(spec.value)) attribute.set_integer(MutateNumber(1, random));
  if (std::holds_alternative<float>(spec.value)) attribute.set_real(SomeReal(random));
  if (std::holds_alternative<Ints>(spec.value)) {
    constexpr int kLengths[] = {1, 2, 2, 3, 4, 4};
    if (attribute.integers().empty())
      attribute.mutable_integers()->Resize(OneOf(kLengths, random), 1);
    int64_t& element = OneOf(*attribute.mutable_integers(), random);
    element = MutateNumber(element, random);
  }
  return document.SerializeAsString();
}

}  // namespace memfit::fuzz
