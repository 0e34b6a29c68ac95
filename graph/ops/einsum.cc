// Einsum, which is expanded from left to right into views, sums, and one matrix product for each
// operand after the first.
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "memfit/graph/ops/families.h"
#include "memfit/graph/ops/inference.h"

namespace memfit {
namespace {

// One label for each axis. The axes of an ellipsis are labelled with the bytes 1, 2, ..., counted
// from its right end.
using Labels = std::string;

bool Has(const Labels& labels, char label) { return labels.find(label) != Labels::npos; }

Labels Where(const Labels& labels, absl::FunctionRef<bool(char)> keep) {
  Labels kept;
  std::ranges::copy_if(labels, std::back_inserter(kept), keep);
  return kept;
}

// Returns the labels of `term`, in which an ellipsis stands for `axes` axes.
absl::StatusOr<Labels> ParseLabels(std::string_view term, int axes) {
  const std::pair<std::string_view, std::string_view> sides =
      absl::StrSplit(term, absl::MaxSplits("...", 1));
  if (!std::ranges::all_of(absl::StrCat(sides.first, sides.second), absl::ascii_isalpha)) {
    return Invalid("'", term, "' is not letters with at most one ellipsis");
  }
  Labels labels(sides.first);
  for (int axis = sides.first.size() < term.size() ? axes : 0; axis > 0; --axis)
    labels += static_cast<char>(axis);
  return labels.append(sides.second);
}

struct Term {
  ValueId value;
  Labels labels;
};

class Contraction {
 public:
  explicit Contraction(Builder& builder) : builder_(builder) {}

  absl::Status AddOperand(ValueId value, std::string_view text) {
    const Shape shape = builder_.type(value).shape;
    const int ellipsis =
        static_cast<int>(shape.size()) - static_cast<int>(std::min<size_t>(text.size(), 99)) + 3;
    MEMFIT_ASSIGN_OR_RETURN(const Labels labels, ParseLabels(text, ellipsis));
    if (labels.size() != shape.size())
      return Invalid("'", text, "' does not fit the shape ", ToString(shape));
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      int64_t& extent = extents_.try_emplace(labels[axis], shape[axis]).first->second;
      if (extent == 1) extent = shape[axis];
      if (shape[axis] != extent && shape[axis] != 1) {
        return Invalid("axis ", axis, " of '", text, "' is ", shape[axis], ", but ", extent,
                       " elsewhere");
      }
    }
    terms_.push_back({value, labels});
    all_ += labels;
    return absl::OkStatus();
  }

  // Returns the output's labels. An equation without an arrow implies the ellipsis, followed by the
  // letters that occur once, in alphabetical order.
  absl::StatusOr<Labels> OutputLabels(std::optional<std::string_view> text) const {
    std::string implicit = "...";
    int ellipsis = 0;
    for (const auto& [label, extent] : extents_) {
      ellipsis += !absl::ascii_isalpha(label);
      if (absl::ascii_isalpha(label) && std::ranges::count(all_, label) == 1) implicit += label;
    }
    MEMFIT_ASSIGN_OR_RETURN(Labels labels, ParseLabels(text.value_or(implicit), ellipsis));
    for (const char label : labels) {
      if (!Has(all_, label) || labels.find(label) != labels.rfind(label)) {
        return Invalid("'", std::string(1, label), "' must be in an input, and once in the output");
      }
    }
    return labels;
  }

  ValueId Compute(const Labels& output) {
    Term result;
    for (const Term& term : terms_) {
      all_.erase(0, term.labels.size());
      const Labels later = all_ + output;
      const Term next = SumOut(TakeDiagonals(term), result.labels + later);
      result = &term == terms_.data() ? next : Multiply(result, next, later);
    }
    return Arrange(result, output);
  }

 private:
  Shape ShapeOf(const Labels& labels) const {
    Shape shape;
    for (const char label : labels) shape.push_back(extents_.at(label));
    return shape;
  }

  int64_t CountOf(const Labels& labels) const {
    int64_t count = 1;
    for (const int64_t extent : ShapeOf(labels)) count = Times(count, extent);
    return count;
  }

  // Transposes `term` into `order`. Each label takes the first unused axis of that name.
  ValueId Arrange(Term term, const Labels& order) {
    Ints permutation;
    for (const char label : order)
      term.labels[permutation.emplace_back(term.labels.find(label))] = 0;
    return builder_.Transpose(term.value, permutation);
  }

  // Broadcasts `term` to the full extents, and takes the diagonal for each repeated label. A
  // diagonal is every (n + 1)th element of its two axes, flattened.
  Term TakeDiagonals(Term term) {
    term.value = builder_.Emit("Expand", {term.value}, {{"shape", ShapeOf(term.labels)}});
    for (const char label : Labels(term.labels)) {
      if (term.labels.find(label) == term.labels.rfind(label)) continue;
      Labels others = term.labels;
      others.erase(others.find(label), 1).erase(others.find(label), 1);
      const int64_t n = extents_.at(label);
      const ValueId flat = builder_.Reshape(Arrange(term, others + label + label),
                                            ConcatShapes({ShapeOf(others), {Times(n, n)}}));
      term = {builder_.Emit("Slice", {flat},
                            {{"starts", Ints{0}},
                             {"ends", Ints{kHuge}},
                             {"axes", Ints{-1}},
                             {"steps", Ints{n + 1}}}),
              others + label};
    }
    return term;
  }

  Term SumOut(const Term& term, const Labels& needed) {
    Ints axes;
    for (size_t axis = 0; axis < term.labels.size(); ++axis) {
      if (!Has(needed, term.labels[axis])) axes.push_back(axis);
    }
    if (axes.empty()) return term;
    return {builder_.Emit("ReduceSum", {term.value}, {{"axes", axes}, {"keepdims", 0}}),
            Where(term.labels, [&](char label) { return Has(needed, label); })};
  }

  Term Multiply(const Term& a, const Term& b, const Labels& later) {
    const Labels batch =
        Where(a.labels, [&](char label) { return Has(b.labels, label) && Has(later, label); });
    const Labels inner =
        Where(a.labels, [&](char label) { return Has(b.labels, label) && !Has(later, label); });
    const Labels rows = Where(a.labels, [&](char label) { return !Has(b.labels, label); });
    const Labels columns = Where(b.labels, [&](char label) { return !Has(a.labels, label); });
    const auto matrices = [&](const Term& term, const Labels& first, const Labels& second) {
      return builder_.Reshape(Arrange(term, batch + first + second),
                              ConcatShapes({ShapeOf(batch), {CountOf(first), CountOf(second)}}));
    };
    const ValueId product = builder_.Emit(inner.empty() ? "Mul" : "MatMul",
                                          {matrices(a, rows, inner), matrices(b, inner, columns)});
    return {builder_.Reshape(product, ShapeOf(batch + rows + columns)), batch + rows + columns};
  }

  Builder& builder_;
  std::vector<Term> terms_;
  std::map<char, int64_t> extents_;
  Labels all_;  // The labels of the operands that have not been multiplied in yet.
};

absl::StatusOr<Values> ExpandEinsum(Builder& builder, const Node& node) {
  const std::string equation = absl::StrReplaceAll(node.attributes.String("equation"), {{" ", ""}});
  const std::vector<std::string_view> sides = absl::StrSplit(equation, absl::MaxSplits("->", 1));
  const std::vector<std::string_view> operands = absl::StrSplit(sides[0], ',');
  if (operands.size() != node.inputs.size()) {
    return Invalid("'", equation, "' names ", operands.size(), " operands, but it has ",
                   node.inputs.size());
  }
  Contraction contraction(builder);
  for (size_t i = 0; i < operands.size(); ++i)
    MEMFIT_RETURN_IF_ERROR(contraction.AddOperand(node.inputs[i], operands[i]));
  MEMFIT_ASSIGN_OR_RETURN(
      const Labels output,
      contraction.OutputLabels(sides.size() > 1 ? std::optional(sides[1]) : std::nullopt));
  return Values{contraction.Compute(output)};
}

}  // namespace

std::vector<Op> EinsumOps() {
  return {{.name = "Einsum",
           .types = kNumbers,
           .inputs = {{"inputs", Arity::kMany}},
           .attributes = {Required<std::string>("equation")},
           .expand = ExpandEinsum}};
}

}  // namespace memfit
