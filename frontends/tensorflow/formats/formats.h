#pragma once

#include "frontends/tensorflow/network.h"
#include "support/files.h"

/// Each takes a file's content, binary or text, and throws a UserError if it is damaged.
namespace nncc::tensorflow {

Network read_graph_def(std::string content);
/// The operator and the attributes of one NodeDef.
SourceNode read_lone_node(std::string content);
/// `folder` has the variables.
Network read_saved_model(std::string content, const Path& folder);
/// Reads the subgraph of one signature, which is empty for the default one.
Network read_tflite(std::string content, const std::string& signature);

}  // namespace nncc::tensorflow
