#pragma once

#include "frontends/compose/term.h"
#include "frontends/onnx/node.h"

/// What the models of ai.onnx.ml share. Scores are [rows, classes].
namespace nncc::onnx_import {

using Reals = std::vector<double>;

/// The first input as [rows, features], of float32 unless it is float64 and `may_be_wide`.
compose::Term features_of(OnnxNode& node, bool may_be_wide = false);

/// A list of floats, or the tensor `name`_as_tensor. Empty if there is neither.
Reals read_reals(OnnxNode& node, const std::string& name);
/// As a constant with the type of `like`.
compose::Term constant_like(const compose::Term& like, const Ints& sizes, const Reals& values);

/// A vector of int64, from the attribute `integers` or else from strings. The node's first result
/// is like them.
Tensor read_classes(OnnxNode& node, std::string_view integers);
/// The class of the first of the highest scores.
Value best_class(const Tensor& classes, const compose::Term& scores);

enum class Transform : uint8_t { None, Softmax, Logistic, SoftmaxZero, Probit };
Transform read_transform(OnnxNode& node);
compose::Term transformed(const compose::Term& scores, Transform transform);
/// For a regressor.
compose::Term transformed_targets(const compose::Term& scores, Transform transform);
/// The scores of two classes, from that of the second. It is a probability, or else a margin around
/// 0.
compose::Term both_classes(const compose::Term& score, Transform transform, bool is_probability);

}  // namespace nncc::onnx_import
