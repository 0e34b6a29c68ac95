// TfIdfVectorizer on integer tokens. It compares every n-gram of the input with all of the pool's.
#include <algorithm>

#include "memfit/graph/ops/derived/emit.h"
#include "memfit/graph/ops/derived/families.h"

namespace memfit {
namespace {

// Counts, in each row of `tokens`, the n-grams of `pool` whose items are `gap` apart. `pool` holds
// them end to end. The result is float32 of [rows, n-grams].
ValueId CountMatches(Builder& builder, ValueId tokens, std::span<const int64_t> pool, int64_t n,
                     int64_t gap) {
  const Shape shape = builder.type(tokens).shape;
  const int64_t starts = shape[1] - (n - 1) * gap;
  ValueId matches;
  for (int64_t item = 0; item < n; ++item) {
    std::vector<int64_t> wanted;
    for (size_t i = item; i < pool.size(); i += n) wanted.push_back(pool[i]);
    const ValueId found = builder.Emit(
        "Slice", {tokens},
        {{"starts", Ints{item * gap}}, {"ends", Ints{item * gap + starts}}, {"axes", Ints{1}}});
    const ValueId equal = builder.Emit(
        "Equal", {builder.Reshape(found, {shape[0], 1, starts}), IntegerColumn(builder, wanted)});
    matches = matches ? builder.Emit("And", {matches, equal}) : equal;
  }
  return builder.Emit("ReduceSum", {builder.Cast(matches, DType::kFloat32)},
                      {{"axes", Ints{2}}, {"keepdims", 0}});
}

// Counts each n-gram of the pool, in the pool's order, over all the skips that are allowed.
absl::StatusOr<ValueId> CountPool(Builder& builder, const Attributes& attributes, ValueId tokens) {
  const std::span<const int64_t> pool = attributes.List("pool_int64s");
  const Ints& firsts = attributes.List("ngram_counts");
  const Shape shape = builder.type(tokens).shape;
  Values counts;
  for (int64_t n = 1; n <= std::ssize(firsts); ++n) {
    const int64_t begin = firsts[n - 1], end = n < std::ssize(firsts) ? firsts[n] : pool.size();
    if (begin < 0 || end < begin || end > std::ssize(pool) || (end - begin) % n != 0)
      return Invalid("'ngram_counts' does not divide the pool into whole ", n, "-grams");
    ValueId sum = Zeros(builder, DType::kFloat32, {shape[0], (end - begin) / n});
    const bool counted = end > begin && n >= attributes.Int("min_gram_length") &&
                         n <= attributes.Int("max_gram_length");
    const int64_t most_skip = n == 1 ? 0 : attributes.Int("max_skip_count");
    for (int64_t skip = 0; counted && skip <= most_skip && (n - 1) * (skip + 1) < shape[1];
         ++skip) {
      MEMFIT_RETURN_IF_ERROR(builder.status());
      sum = builder.Emit("Add", {sum, CountMatches(builder, tokens,
                                                   pool.subspan(begin, end - begin), n, skip + 1)});
    }
    counts.push_back(sum);
  }
  return builder.Emit("Concat", std::move(counts), {{"axis", 1}});
}

absl::StatusOr<Values> ExpandTfIdf(Builder& builder, const Node& node) {
  const Attributes& attributes = node.attributes;
  const TensorType input = builder.type(node.inputs[0]);
  MEMFIT_RETURN_IF_ERROR(CheckRank(input, 1, 2));
  MEMFIT_RETURN_IF_ERROR(CheckChoice(attributes, "mode", {"TF", "IDF", "TFIDF"}));
  const Ints& columns = attributes.List("ngram_indexes");
  if (columns.empty() || std::ranges::min(columns) < 0 || std::ranges::max(columns) >= kHuge)
    return Invalid("'ngram_indexes' must have a column of the result for each n-gram");
  const int64_t rows = input.rank() == 2 ? input.shape[0] : 1,
                width = std::ranges::max(columns) + 1;
  const ValueId tokens =
      builder.Reshape(builder.Cast(node.inputs[0], DType::kInt64), {rows, input.shape.back()});
  MEMFIT_RETURN_IF_ERROR(builder.status());
  MEMFIT_ASSIGN_OR_RETURN(const ValueId counts, CountPool(builder, attributes, tokens));
  const ValueId places = builder.Reshape(IntegerColumn(builder, columns), {1, std::ssize(columns)});
  ValueId result = builder.Emit("ScatterElements",
                                {Zeros(builder, DType::kFloat32, {rows, width}),
                                 ExpandTo(builder, places, {rows, std::ssize(columns)}), counts},
                                {{"axis", 1}, {"reduction", "add"}});
  const std::string& mode = attributes.String("mode");
  if (mode == "IDF") result = builder.Emit("Min", {result, builder.Scalar(DType::kFloat32, 1)});
  if (mode != "TF" && attributes.Has("weights")) {
    const Floats& weights = attributes.Get<Floats>("weights");
    const std::vector<double> wide(weights.begin(), weights.end());
    result = builder.Emit(
        "Mul",
        {result, builder.AddConstant(MakeFloats({DType::kFloat32, {std::ssize(wide)}}, wide))});
  }
  return Values{input.rank() == 2 ? result : builder.Reshape(result, {width})};
}

}  // namespace

std::vector<Op> NGramOps() {
  return {{.name = "TfIdfVectorizer",
           .types = kIndices,
           .inputs = {{"X"}},
           .attributes = {Required<std::string>("mode"), Required<int64_t>("min_gram_length"),
                          Required<int64_t>("max_gram_length"), Required<int64_t>("max_skip_count"),
                          Required<Ints>("pool_int64s"), Required<Ints>("ngram_counts"),
                          Required<Ints>("ngram_indexes"), Optional<Floats>("weights")},
           .expand = ExpandTfIdf}};
}

}  // namespace memfit
