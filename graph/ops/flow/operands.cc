#include "memfit/graph/ops/flow/operands.h"

namespace memfit {

ValueId Integer(Builder& builder, DType dtype, int64_t number) {
  return builder.AddConstant(MakeInts({dtype, {}}, {&number, 1}));
}

absl::StatusOr<ValueId> AsNumber(Builder& builder, ValueId value, DType dtype,
                                 std::string_view role) {
  MEMFIT_RETURN_IF_ERROR(builder.status());
  if (builder.IsSequence(value)) return Invalid(role, " must not be a sequence");
  const TensorType type = builder.type(value);
  if (type.elements() != 1 || IsFloat(type.dtype))
    return Invalid(role, " must be one integer or bool, not ", ToString(type));
  const ValueId number = builder.Cast(value, dtype);
  MEMFIT_RETURN_IF_ERROR(builder.status());
  return number;
}

absl::StatusOr<int64_t> ReadNumber(Builder& builder, ValueId number) {
  MEMFIT_ASSIGN_OR_RETURN(const Literal literal, builder.Read(number));
  return literal.As<int64_t>()[0];
}

ValueId Widen(Builder& builder, ValueId value) {
  if (!IsHalf(builder.type(value).dtype)) return value;
  const ValueId unrounded = builder.Unrounded(value);
  return unrounded ? unrounded : builder.Cast(value, DType::kFloat32);
}

ValueId Restore(Builder& builder, ValueId value, DType dtype) {
  return builder.type(value).dtype == dtype ? value : builder.Narrow(value, dtype);
}

absl::StatusOr<Types> BodyInputTypes(const Operands& operands, int controls) {
  Types types;
  for (int i = 0; i < std::ssize(operands.inputs); ++i) {
    if (!operands.has(i)) return Invalid("input ", i, " is left out");
    if (i >= controls) {
      types.push_back(operands[i]);
    } else if (operands[i].elements() != 1) {
      return Invalid("input ", i, " must be one number, not ", ToString(operands[i]));
    }
  }
  return types;
}

}  // namespace memfit
