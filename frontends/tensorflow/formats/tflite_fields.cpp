#include "frontends/tensorflow/formats/tflite_fields.h"

#include <flatbuffers/minireflect.h>

namespace nncc::tensorflow {
namespace {

using flatbuffers::Table;
using flatbuffers::TypeTable;

bool is_unread(const TypeTable& fields, size_t index) {
  return std::string_view(fields.names[index]).starts_with("unread_");
}

/// The numbers of the fields that are set, from `first` on.
Ints fields_from(const Table& table, size_t first) {
  const size_t end = flatbuffers::ReadScalar<flatbuffers::voffset_t>(table.GetVTable());
  Ints found;
  for (size_t index = first; (index + 2) * sizeof(flatbuffers::voffset_t) < end; ++index) {
    if (table.CheckField(flatbuffers::FieldIndexToOffset(index)))
      found.push_back(static_cast<int64_t>(index));
  }
  return found;
}

/// Null if the union has no such member.
const TypeTable* member_of(const TypeTable& members, int64_t number) {
  const int64_t index = flatbuffers::LookupEnum(number, members.values, members.num_elems);
  return index > 0 ? members.type_refs[members.type_codes[index].sequence_ref]() : nullptr;
}

void check_table(const Table& table, const TypeTable& fields, std::string_view place) {
  for (const int64_t unknown : fields_from(table, fields.num_elems)) {
    throw UserError(fmt::format("it sets field {} of {}, which nncc does not know", unknown, place),
                    "convert the model with an older converter, or use a newer nncc");
  }
  for (size_t i = 0; i < fields.num_elems; ++i) {
    const flatbuffers::TypeCode code = fields.type_codes[i];
    const flatbuffers::voffset_t slot = flatbuffers::FieldIndexToOffset(i);
    if (code.base_type != flatbuffers::ET_SEQUENCE || !table.CheckField(slot)) continue;
    const TypeTable* inner = fields.type_refs[code.sequence_ref]();
    if (inner == lite::OptionsTypeTable()) continue;
    // The field before a union says which member it holds.
    if (inner->st == flatbuffers::ST_UNION)
      inner = member_of(*inner, table.GetField<uint8_t>(flatbuffers::FieldIndexToOffset(i - 1), 0));
    if (inner == nullptr) continue;
    const std::string name = fmt::format("its {}", fields.names[i]);
    if (code.is_repeating == 0) {
      check_table(*table.GetPointer<const Table*>(slot), *inner, name);
      continue;
    }
    using Tables = flatbuffers::Vector<flatbuffers::Offset<Table>>;
    for (const Table* element : *table.GetPointer<const Tables*>(slot))
      check_table(*element, *inner, name);
  }
}

Attribute decode_field(const Table& table, const TypeTable& fields, size_t index) {
  const flatbuffers::TypeCode code = fields.type_codes[index];
  const flatbuffers::voffset_t slot = flatbuffers::FieldIndexToOffset(index);
  if (code.is_repeating != 0 && code.base_type == flatbuffers::ET_FLOAT) {
    const auto* reals = table.GetPointer<const flatbuffers::Vector<float>*>(slot);
    return reals != nullptr ? std::vector<double>(reals->begin(), reals->end())
                            : std::vector<double>();
  }
  if (code.is_repeating != 0)
    return to_ints(table.GetPointer<const flatbuffers::Vector<int32_t>*>(slot));
  if (code.base_type == flatbuffers::ET_FLOAT) return double{table.GetField<float>(slot, 0)};
  const int64_t value = code.base_type == flatbuffers::ET_INT ? table.GetField<int32_t>(slot, 0)
                                                              : table.GetField<uint8_t>(slot, 0);
  if (code.sequence_ref < 0) return value;
  const TypeTable& words = *fields.type_refs[code.sequence_ref]();
  return static_cast<size_t>(value) < words.num_elems ? words.names[value] : std::to_string(value);
}

}  // namespace

void check_fields_are_known(const lite::Model& model) {
  check_table(reinterpret_cast<const Table&>(model), *lite::ModelTypeTable(), "the model");
}

Attributes decode_options(const lite::Operator& op, flatbuffers::Verifier& verifier) {
  Attributes attributes;
  if (op.second_options_type() != lite::SecondOptions_NONE &&
      op.second_options_type() != lite::SecondOptions_CompositeOptions)
    attributes["builtin_options_2"] = 1;
  const auto* table = static_cast<const Table*>(op.options());
  if (table == nullptr || op.options_type() == lite::Options_NONE) return attributes;
  // Most operators have a table with no fields, which the schema leaves out and so does not verify.
  const TypeTable* fields = member_of(*lite::OptionsTypeTable(), op.options_type());
  require(table->VerifyTableStart(verifier) && verifier.EndTable(),
          "the options of an operator are damaged");
  const size_t known = fields != nullptr ? fields->num_elems : 0;
  for (const int64_t unknown : fields_from(*table, known))
    attributes[fmt::format("field {} of its options", unknown)] = 1;
  for (size_t i = 0; i < known; ++i) {
    if (!is_unread(*fields, i)) attributes[fields->names[i]] = decode_field(*table, *fields, i);
  }
  if (const auto* lstm = op.options_as_BidirectionalLstmOptions())
    attributes["time_major"] = lstm->time_major() ? 1 : 0;
  return attributes;
}

}  // namespace nncc::tensorflow
