#include "memfit/graph/ops/flow/iteration.h"

#include <limits>
#include <optional>
#include <utility>

#include "memfit/graph/bodies.h"
#include "memfit/graph/ops/flow/operands.h"
#include "memfit/graph/specialize/outliner.h"

namespace memfit {
namespace {

// Unrolled trips are fused and folded together, which is worth the planning up to these sizes.
constexpr int64_t kMaxUnrolledTrips = 128;
constexpr int64_t kMaxUnrolledNodes = 1 << 16;

// Exporters write a while loop with a trip count of at least this.
constexpr int64_t kWhileLoopTrips = std::numeric_limits<int32_t>::max();

constexpr std::string_view kBodyCondition = "its body's condition";

// Binds one trip as the body of a Repeat, and emits that node.
class Roller {
 public:
  // Both arguments must outlive this. The carried values must be tensors.
  Roller(Builder& builder, const Iteration& loop)
      : builder_(builder), loop_(loop), initial_(Widened(loop.carried)), outliner_(builder) {}

  // Returns nothing if the loop cannot be rolled, or if that would need a deferred graph and
  // `may_defer` is false.
  absl::StatusOr<std::optional<Values>> Roll(bool may_defer) && {
    const absl::Status status = BindBody();
    if (IsIllFormed(status) || NeedsData(status)) return std::nullopt;
    MEMFIT_RETURN_IF_ERROR(status);
    const bool never_breaks = builder_.NumberIn(results_[0]).value_or(0) != 0;
    if (never_breaks && builder_.NumberIn(loop_.trips) >= static_cast<double>(kHuge))
      return std::nullopt;
    int64_t rows = 0;
    if (loop_.scans > 0) {
      if (!never_breaks && !may_defer) return std::nullopt;
      const ValueId count = never_breaks ? loop_.trips : Emit(1 + initial_.size(), 0)[0];
      const double most = builder_.NumberIn(loop_.trips).value_or(kWhileLoopTrips);
      if (most < kWhileLoopTrips) builder_.AtMost(count, static_cast<int64_t>(most));
      MEMFIT_ASSIGN_OR_RETURN(rows, ReadNumber(builder_, count));
    }
    Values outputs = Emit(results_.size(), rows);
    outputs.erase(outputs.begin());
    for (size_t i = 0; i < outputs.size(); ++i)
      outputs[i] = Restore(builder_, outputs[i], dtypes_[i]);
    return outputs;
  }

 private:
  Values Widened(Values values) const {
    for (ValueId& value : values) value = Widen(builder_, value);
    return values;
  }

  absl::Status BindBody() {
    const ValueId number = outliner_.AddParameter({DType::kInt64, {}});
    Values carried;
    carried.reserve(initial_.size());
    for (const ValueId value : initial_)
      carried.push_back(outliner_.AddParameter(builder_.type(value)));
    MEMFIT_ASSIGN_OR_RETURN(results_, outliner_.Bind([&] { return EmitTrip(number, carried); }));
    return absl::OkStatus();
  }

  absl::StatusOr<Values> EmitTrip(ValueId number, Values carried) {
    for (size_t i = 0; i < carried.size(); ++i)
      carried[i] = Restore(builder_, carried[i], builder_.type(loop_.carried[i]).dtype);
    MEMFIT_RETURN_IF_ERROR(builder_.status());
    MEMFIT_ASSIGN_OR_RETURN(Values results, loop_.trip(number, carried));
    MEMFIT_ASSIGN_OR_RETURN(results[0],
                            AsNumber(builder_, results[0], DType::kBool, kBodyCondition));
    for (size_t i = 0; i + 1 < results.size(); ++i) {
      ValueId& result = results[i + 1];
      const bool is_carried = i < carried.size();
      if (builder_.IsSequence(result) ||
          (is_carried && builder_.type(result) != builder_.type(loop_.carried[i]))) {
        return Invalid("the type of its body's result ", i + 1, " is not fixed");
      }
      dtypes_.push_back(builder_.type(result).dtype);
      if (is_carried || builder_.Unrounded(result)) result = Widen(builder_, result);
    }
    return results;
  }

  // Emits a Repeat whose body has only its first `count` results.
  Values Emit(size_t count, int64_t rows) {
    const Values results(results_.begin(), results_.begin() + count);
    const Outliner::Bodies bodies = outliner_.Extract({&results, 1});
    Values inputs = {loop_.trips, loop_.enters};
    inputs.insert(inputs.end(), initial_.begin(), initial_.end());
    inputs.insert(inputs.end(), bodies.captures.begin(), bodies.captures.end());
    return builder_.EmitMany(
        RepeatOp().name, std::move(inputs),
        {{"body", bodies.graphs[0]}, {"carried", std::ssize(initial_)}, {"rows", rows}}, count);
  }

  Builder& builder_;
  const Iteration& loop_;
  const Values initial_;  // Emitted before `outliner_` is made, so that they are outside the body.
  Outliner outliner_;
  Values results_;
  std::vector<DType> dtypes_;  // The element types of the loop's outputs, before widening.
};

// Tries to roll `loop`, unless that has been tried before.
absl::StatusOr<std::optional<Values>> RollOnce(Builder& builder, Iteration& loop, bool may_defer) {
  const auto is_tensor = [&](ValueId value) { return value && !builder.IsSequence(value); };
  if (!std::exchange(loop.may_roll, false) || !std::ranges::all_of(loop.carried, is_tensor))
    return std::nullopt;
  return Roller(builder, loop).Roll(may_defer);
}

// Whether a loop of at most `trips`, of which `done` have added `nodes`, is too long to unroll. A
// Repeat runs on the CPU, so a loop for a GPU is unrolled for as long as its size allows.
bool IsLong(const Builder& builder, int64_t trips, int64_t done, int64_t nodes) {
  const int64_t expected = trips < kWhileLoopTrips ? trips : done;
  return (builder.in_float32() && expected > kMaxUnrolledTrips) ||
         Times(nodes / done, expected) > kMaxUnrolledNodes;
}

absl::StatusOr<Values> Unroll(Builder& builder, Iteration& loop, int64_t trips) {
  const int64_t first_node = builder.node_count();
  Values outputs = loop.carried;
  std::vector<Values> scans(loop.scans);
  for (int64_t trip = 0, running = 1; running != 0; ++trip) {
    MEMFIT_ASSIGN_OR_RETURN(
        const Values results,
        At(loop.trip(Integer(builder, DType::kInt64, trip), outputs), "trip ", trip));
    std::copy_n(results.begin() + 1, outputs.size(), outputs.begin());
    for (size_t i = 0; i < scans.size(); ++i) scans[i].push_back(results[1 + outputs.size() + i]);
    if (trip + 1 == trips) break;
    MEMFIT_ASSIGN_OR_RETURN(const ValueId condition,
                            AsNumber(builder, results[0], DType::kBool, kBodyCondition));
    // A loop on constants is never rolled, so that it is folded and shapes may depend on it.
    const auto is_known = [&](ValueId value) { return builder.IsKnown(value); };
    if (!is_known(condition) ||
        (!std::ranges::all_of(results, is_known) &&
         IsLong(builder, trips, trip + 1, builder.node_count() - first_node))) {
      MEMFIT_ASSIGN_OR_RETURN(std::optional<Values> rolled,
                              RollOnce(builder, loop, /*may_defer=*/!is_known(condition)));
      if (rolled) return *std::move(rolled);
    }
    MEMFIT_ASSIGN_OR_RETURN(running, ReadNumber(builder, condition));
  }
  for (Values& scan : scans) outputs.push_back(ConcatItems(builder, std::move(scan), 0, true));
  return outputs;
}

// Returns the outputs of a loop that makes no trip. It is still bound once, to get the types of its
// empty scan outputs.
absl::StatusOr<Values> Skip(Builder& builder, const Iteration& loop) {
  Values outputs = loop.carried;
  if (loop.scans == 0) return outputs;
  MEMFIT_ASSIGN_OR_RETURN(const Values results,
                          At(loop.trip(Integer(builder, DType::kInt64, 0), outputs), "trip 0"));
  for (const ValueId row : std::span(results).last(loop.scans)) {
    const TensorType type = builder.type(row);
    outputs.push_back(builder.Emit("Expand", {builder.Scalar(type.dtype, 0)},
                                   {{"shape", ConcatShapes({Shape{0}, type.shape})}}));
  }
  return outputs;
}

}  // namespace

absl::StatusOr<Values> Iterate(Builder& builder, Iteration loop) {
  MEMFIT_RETURN_IF_ERROR(builder.status());
  if (loop.scans == 0 && !(builder.IsKnown(loop.trips) && builder.IsKnown(loop.enters))) {
    MEMFIT_ASSIGN_OR_RETURN(std::optional<Values> rolled,
                            RollOnce(builder, loop, /*may_defer=*/false));
    if (rolled) return *std::move(rolled);
  }
  // Both are read before either is checked, so that a deferred node requests them at once.
  const absl::StatusOr<int64_t> trips = ReadNumber(builder, loop.trips),
                                enters = ReadNumber(builder, loop.enters);
  MEMFIT_RETURN_IF_ERROR(trips.status());
  MEMFIT_RETURN_IF_ERROR(enters.status());
  if (*trips <= 0 || *enters == 0) return Skip(builder, loop);
  loop.trips = Integer(builder, DType::kInt64, *trips);
  loop.enters = Integer(builder, DType::kBool, 1);
  return Unroll(builder, loop, *trips);
}

}  // namespace memfit
