#pragma once

#include "frontends/tensorflow/formats/tflite_generated.h"
#include "frontends/tensorflow/network.h"

/// Goes through a verified TFLite file by the schema's description of itself, so that the fields
/// are listed only there.
namespace nncc::tensorflow {

using Attributes = decltype(SourceNode::attributes);

/// A FlatBuffer vector that may be absent.
template <typename T>
Ints to_ints(const flatbuffers::Vector<T>* values) {
  return values != nullptr ? Ints(values->begin(), values->end()) : Ints();
}

/// Throws a UserError if a table, other than an operator's options, sets a field that the schema
/// lacks.
void check_fields_are_known(const lite::Model& model);

/// An absent field is zero. One that the schema lacks becomes an attribute that no importer reads.
Attributes decode_options(const lite::Operator& op, flatbuffers::Verifier& verifier);

}  // namespace nncc::tensorflow
