#include "memfit/graph/ops/recurrent/recurrence.h"

#include <algorithm>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "absl/strings/match.h"
#include "memfit/graph/ops/inference.h"

namespace memfit {
namespace {

using enum Activation::Kind;

// An activation has a default for each parameter that it takes.
struct ActivationSpec {
  std::string_view name;
  Activation::Kind kind;
  std::optional<float> alpha, beta;
};

constexpr ActivationSpec kActivations[] = {
    {"Affine", kAffine, 1.0f, 0.0f},
    {"Elu", kElu, 1.0f},
    {"HardSigmoid", kHardSigmoid, 0.2f, 0.5f},
    {"LeakyRelu", kLeakyRelu, 0.01f},
    {"Relu", kRelu},
    {"ScaledTanh", kScaledTanh, 1.0f, 1.0f},
    {"Sigmoid", kSigmoid},
    {"Softplus", kSoftplus},
    {"Softsign", kSoftsign},
    {"Tanh", kTanh},
    {"ThresholdedRelu", kThresholdedRelu, 1.0f},
};

struct CellSpec {
  std::string_view name;
  CellKind kind;
  int gates, activations;
  Cell defaults;
};

constexpr CellSpec kCells[] = {
    {"RNN", CellKind::kRnn, 1, 1, {.activations = {{{kTanh}}}}},
    {"GRU", CellKind::kGru, 3, 2, {.activations = {{{kSigmoid}, {kTanh}}}}},
    {"LSTM", CellKind::kLstm, 4, 3, {.activations = {{{kSigmoid}, {kTanh}, {kTanh}}}}},
};

// The elements of a list attribute, or none if it is absent.
template <typename List>
std::span<const typename List::value_type> ElementsOf(const Attributes& attributes,
                                                      std::string_view name) {
  if (!attributes.Has(name)) return {};
  return attributes.Get<List>(name);
}

// Takes the next of the `given` parameters, if the activation has a default for it.
float TakeParameter(std::span<const float>& given, std::optional<float> fallback) {
  if (!fallback || given.empty()) return fallback.value_or(0);
  const float parameter = given.front();
  given = given.subspan(1);
  return parameter;
}

absl::Status ReadActivations(const Attributes& attributes, int per_cell, Recurrence& recurrence) {
  const auto names = ElementsOf<Strings>(attributes, "activations");
  const int64_t count = per_cell * recurrence.directions;
  // ONNX's default for an RNN lists two, whatever the direction, and some files repeat that.
  const bool spare = recurrence.kind == CellKind::kRnn && names.size() == 2;
  if (!names.empty() && std::ssize(names) != count && !spare)
    return Invalid("'activations' has ", names.size(), " names, but must have ", count);
  auto alphas = ElementsOf<Floats>(attributes, "activation_alpha");
  auto betas = ElementsOf<Floats>(attributes, "activation_beta");
  for (size_t i = 0; i < names.size(); ++i) {
    const auto* spec = std::ranges::find_if(kActivations, [&](const ActivationSpec& each) {
      return absl::EqualsIgnoreCase(each.name, names[i]);
    });
    if (spec == std::end(kActivations)) return Invalid("there is no activation '", names[i], "'");
    recurrence.cells[i / per_cell].activations[i % per_cell] = {
        spec->kind, TakeParameter(alphas, spec->alpha), TakeParameter(betas, spec->beta)};
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Recurrence> Recurrence::Read(const Attributes& attributes) {
  MEMFIT_RETURN_IF_ERROR(CheckChoice(attributes, "cell", {"RNN", "GRU", "LSTM"}));
  MEMFIT_RETURN_IF_ERROR(
      CheckChoice(attributes, "direction", {"forward", "reverse", "bidirectional"}));
  const auto flag = [&](std::string_view name) {
    return attributes.Has(name) && attributes.Int(name) != 0;
  };
  const CellSpec& spec =
      *std::ranges::find(kCells, std::string_view(attributes.String("cell")), &CellSpec::name);
  Cell cell = spec.defaults;
  cell.input_forget = flag("input_forget");
  if (attributes.Has("clip")) cell.clip = attributes.Float("clip");
  if (!(cell.clip > 0)) return Invalid("'clip' is ", cell.clip, ", but must be positive");
  const std::string& direction = attributes.String("direction");
  Recurrence recurrence = {.kind = spec.kind,
                           .gates = spec.gates,
                           .directions = direction == "bidirectional" ? 2 : 1,
                           .reverse = direction == "reverse",
                           .linear_before_reset = flag("linear_before_reset"),
                           .cells = {cell, cell}};
  MEMFIT_RETURN_IF_ERROR(ReadActivations(attributes, spec.activations, recurrence));
  return recurrence;
}

absl::Status CheckSequenceLength(int64_t length, int64_t steps) {
  if (length >= 0 && length <= steps) return absl::OkStatus();
  return Invalid("'sequence_lens' holds ", length, ", but a length must be from 0 to ", steps);
}

}  // namespace memfit
