// The reference kernels for the ops that give a count with their results: FindUnique and
// SelectBoxes.
#include "memfit/kernels/reference/selection.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <type_traits>

#include "memfit/kernels/reference/boxes.h"

namespace memfit::reference {
namespace {

// Compares two rows of a matrix in lexicographic order, in which all NaNs are equal and come last.
// Returns a negative number, zero or a positive one.
using CompareRows = int (*)(const Operand& matrix, const std::byte* data, int64_t a, int64_t b);

template <typename T>
int CompareRowsOf(const Operand& matrix, const std::byte* data, int64_t a, int64_t b) {
  using Number = std::conditional_t<std::is_integral_v<T>, T, double>;
  for (int64_t column = 0; column < matrix.shape()[1]; ++column) {
    const T* const elements = reinterpret_cast<const T*>(data) + column * matrix.strides[1];
    const auto x = static_cast<Number>(elements[a * matrix.strides[0]]),
               y = static_cast<Number>(elements[b * matrix.strides[0]]);
    if (x < y || y < x) return x < y ? -1 : 1;
    if (std::isnan(x) != std::isnan(y)) return std::isnan(y) ? -1 : 1;
  }
  return 0;
}

// One column of an int64 output, which is a matrix or a vector.
class Column {
 public:
  Column(const Job& job, size_t output, int64_t column = 0)
      : data_(reinterpret_cast<int64_t*>(job.launch.outputs[output])),
        strides_(job.call.outputs[output].strides),
        column_(column) {}

  int64_t& operator[](int64_t row) const {
    return data_[row * strides_.front() + column_ * strides_.back()];
  }

 private:
  int64_t* data_;
  const Strides& strides_;
  int64_t column_;
};

bool Suppresses(const Box& a, const Box& b, float threshold) {
  const float height = std::min(a.bottom, b.bottom) - std::max(a.top, b.top);
  const float width = std::min(a.right, b.right) - std::max(a.left, b.left);
  const float shared = height * width;
  return height > 0 && width > 0 && shared / (a.area + b.area - shared) > threshold;
}

// Moves the candidates that survive to the front, best first, and returns them.
std::span<Candidate> Survivors(std::span<Candidate> candidates, const SuppressionLimits& limits,
                               absl::FunctionRef<Box(int64_t)> box_at) {
  std::ranges::sort(candidates, &Candidate::Precedes);
  int64_t kept = 0;
  for (const Candidate& candidate : candidates) {
    if (kept == limits.per_class) break;
    const Box box = box_at(candidate.box);
    if (std::ranges::none_of(candidates.first(kept), [&](const Candidate& better) {
          return Suppresses(box_at(better.box), box, limits.iou);
        })) {
      candidates[kept++] = candidate;
    }
  }
  return candidates.first(kept);
}

int64_t SelectBoxesWorkspace(const Call& call) {
  return call.inputs[1]->shape()[2] * sizeof(Candidate);
}

absl::Status SelectBoxes(const Job& job) {
  const Elements boxes = job.in(0), scores = job.in(1), out = job.out();
  const SuppressionLimits limits(job.launch, job.Int("capacity"));
  const bool centred = job.Int("center_point_box") != 0;
  int64_t rows = 0;
  const auto select_in_class = [&](const Index& index) {
    auto* const candidates = reinterpret_cast<Candidate*>(job.launch.workspaces[0]);
    size_t count = 0;
    for (Index at = index; at[2] < scores.shape()[2]; ++at[2]) {
      const auto score = static_cast<float>(scores[at]);
      if (limits.Admits(score)) candidates[count++] = {score, at[2]};
    }
    const auto box_at = [&](int64_t box) {
      const auto number = [&](int i) { return static_cast<float>(boxes[{index[0], box, i}]); };
      return Box::From({number(0), number(1), number(2), number(3)}, centred);
    };
    for (const Candidate& survivor : Survivors({candidates, count}, limits, box_at)) {
      out.Set({rows, 0}, index[0]);
      out.Set({rows, 1}, index[1]);
      out.Set({rows++, 2}, survivor.box);
    }
  };
  if (limits.per_class > 0) ForEachIndex(std::span(scores.shape()).first(2), select_in_class);
  job.out(1).Set({}, rows);
  return absl::OkStatus();
}

}  // namespace

int64_t FindUniqueWorkspace(const Call& call) {
  return call.inputs[0]->shape()[0] * sizeof(int64_t);
}

absl::Status FindUnique(const Job& job) {
  const Operand& matrix = *job.call.inputs[0];
  const CompareRows compare_rows =
      VisitDType(matrix.type.dtype, []<typename T>(T) -> CompareRows { return CompareRowsOf<T>; });
  const auto compare = [&](int64_t a, int64_t b) {
    return compare_rows(matrix, job.launch.inputs[0], a, b);
  };
  const std::span order(reinterpret_cast<int64_t*>(job.launch.workspaces[0]), matrix.shape()[0]);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, [&](int64_t a, int64_t b) {
    const int sign = compare(a, b);
    return sign < 0 || (sign == 0 && a < b);
  });
  // Each row's entry in `inverse` is at first the earliest row that equals it. The second loop
  // visits that row before its duplicates, and turns the entries into the numbers of the groups.
  const Column indices(job, 0, 0), counts(job, 0, 1), inverse(job, 1);
  for (size_t i = 0; i < order.size(); ++i) {
    const bool repeats = i > 0 && compare(order[i - 1], order[i]) == 0;
    inverse[order[i]] = repeats ? inverse[order[i - 1]] : order[i];
  }
  if (job.Int("sorted") == 0) std::iota(order.begin(), order.end(), 0);
  int64_t groups = 0;
  for (const int64_t row : order) {
    if (inverse[row] == row) {
      indices[groups] = row;
      counts[groups] = 1;
      inverse[row] = groups++;
    } else {
      inverse[row] = inverse[inverse[row]];
      ++counts[inverse[row]];
    }
  }
  job.out(2).Set({}, groups);
  return absl::OkStatus();
}

std::vector<Entry> SelectionKernels() {
  return {{"FindUnique", FindUnique, FindUniqueWorkspace},
          {"SelectBoxes", SelectBoxes, SelectBoxesWorkspace}};
}

}  // namespace memfit::reference
