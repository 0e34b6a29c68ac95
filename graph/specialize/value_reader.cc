#include "memfit/graph/specialize/value_reader.h"

#include <algorithm>
#include <iterator>
#include <ranges>

#include "absl/strings/str_cat.h"
#include "memfit/graph/specialize/limits.h"

namespace memfit {
namespace {

constexpr int64_t kMaxReadBytes = int64_t{256} << 20;

}  // namespace

ValueReader::ValueReader(const PartialGraph& partial, EvaluateNode evaluate)
    : partial_(partial),
      evaluator_(partial.graph, WithWorkLimit(std::move(evaluate)), kMaxReadBytes) {}

absl::StatusOr<Literal> ValueReader::Read(ValueId value) {
  if (partial_.IsKnown(value)) return evaluator_.Get(value);
  if (pending_.supplied.empty()) {
    pending_.requests.push_back(value);
    return absl::UnavailableError(
        absl::StrCat("'", partial_.graph.values[value].name, "' depends on the data"));
  }
  const ValueId supplied = pending_.supplied.back();
  pending_.supplied.pop_back();
  return evaluator_.Get(supplied);
}

ValueId ValueReader::Keep(ValueId value) {
  if (!value || partial_.IsKnown(value)) return value;
  if (pending_.supplied_kept.empty()) return pending_.kept.emplace_back(value);
  const ValueId earlier = pending_.supplied_kept.back();
  pending_.supplied_kept.pop_back();
  return earlier;
}

void ValueReader::SupplyKept(std::span<const ValueId> values) {
  pending_.supplied_kept.insert(pending_.supplied_kept.end(), values.rbegin(), values.rend());
}

void ValueReader::Supply(std::span<const ValueId> values) {
  std::ranges::copy_if(values | std::views::reverse, std::back_inserter(pending_.supplied),
                       [&](ValueId value) { return partial_.IsKnown(value); });
}

}  // namespace memfit
