#pragma once

#include "compiler/ir/graph.h"
#include "compiler/passes/settings.h"

/// Unless it says otherwise, a pass keeps the inputs, the outputs and, but for rounding, their
/// values. Each also folds constants and removes dead and duplicate nodes, since it goes through
/// the Builder.
namespace nncc {

/// Has the inputs that the settings name take interleaved 8-bit pixels. Throws a UserError if one
/// is no image.
Graph take_pixels(const Graph& graph, const PassSettings& settings);

/// Has products and lookups read weights that are quantized in blocks as they are, and not as the
/// floats that they stand for.
Graph keep_blocks(const Graph& graph);

/// Where float16 state is extended in float32, as importers have it, extends it in float16. So it
/// can grow in place, and its new part is rounded before it is read, as the model says.
Graph append_to_short_caches(const Graph& graph);
/// Has matmuls read such state as it is stored.
Graph read_short_caches(const Graph& graph);

/// Moves a scale from the keys of a cache to the queries, since scaling the cache would copy it.
Graph scale_queries(const Graph& graph);

/// Where several heads of an attention have the same keys and values, stacks their queries as the
/// rows of one head. Keys and values are then neither copied nor read again for each.
Graph share_keys(const Graph& graph);

/// Where a chain of convolutions along one axis has huge tensors, runs it in a loop over
/// overlapping pieces of that axis. Its memory then hardly grows with the length.
Graph run_along_time(const Graph& graph, const PassSettings& settings);

/// Turns a spelled-out layer or RMS normalization over the last axis into Normalize.
Graph recognize_normalizations(const Graph& graph);

/// Moves transposes towards the outputs, where pairs cancel. Afterwards a network imported as
/// channels-first is channels-last from its first convolution to its last.
Graph sink_transposes(const Graph& graph);

/// Merges a constant Pad into the convolution or pooling that follows it directly.
Graph fold_padding(const Graph& graph);

/// Drops the outer taps of a convolution that never leave its padding, as where a dilation exceeds
/// the picture.
Graph crop_idle_taps(const Graph& graph);

/// Merges per-channel scales that follow a convolution or matmul into its constant weights, and
/// their shifts into one bias. This is what removes batch normalization. Weights that
/// keep_short_weights will store as float16 stay as they are, and get one scale after them.
Graph fold_scales(const Graph& graph, const PassSettings& settings);

/// Turns each transposed convolution into an ordinary one that computes all phases of the stride
/// as channels, followed by depth-to-space. No TransposedConv remains.
Graph decompose_transposed_convs(const Graph& graph);

/// Gives one-dimensional convolutions and poolings a second spatial axis of size 1. A convolution
/// of three that only goes through time takes each frame as one row.
Graph bring_windows_to_2d(const Graph& graph);

/// Removes a constant of zeros that is added before a softmax, as exporters leave it where
/// attention has no mask.
Graph drop_empty_masks(const Graph& graph);

/// Moves pointwise operators before the reshapes, transposes and concats that feed them, so that
/// they can fuse with the kernel that makes the data.
Graph hoist_pointwise(const Graph& graph);

/// Where a loop multiplies one slice of a sequence by weights in each iteration, multiplies all of
/// the sequence before the loop.
Graph hoist_input_products(const Graph& graph);

/// Makes one matmul of the products that give queries, keys and values from the same tensor.
Graph merge_projections(const Graph& graph);

/// Stores as float16, or as int8 with scales, the float32 weights of lookup tables and of products
/// with few rows. For int4, and for int8 with that precision, it quantizes all of them in blocks.
/// This changes the results.
Graph narrow_weights(const Graph& graph, const PassSettings& settings);

/// For a precision of float16: stores and computes in it wherever that pays and is safe. This
/// changes the results.
Graph narrow_floats(const Graph& graph, const PassSettings& settings);

/// For a precision of int8: has products with weights in blocks round their inputs. Throws a
/// UserError if that is all that the precision can do, and there are none.
Graph round_block_inputs(const Graph& graph, const PassSettings& settings);

/// For a precision of int8: makes the changes that calibration finds. This changes the results.
Graph quantize_layers(const Graph& graph, const PassSettings& settings);
/// The same with a given recipe.
Graph quantize(const Graph& graph, const quantizer::Recipe& recipe, const PassTarget& target);

/// Stores as float16 the weights and tables that lose nothing by it, as those of a float16 model.
Graph keep_short_weights(const Graph& graph);

}  // namespace nncc
