#pragma once

#include "compiler/program/program.h"

namespace nncc {

/// Where nothing needs the old value of a loop or of state once the next is made, has that made in
/// its place, and not copied there. So a scatter into a large tensor writes only its rows.
void update_in_place(Program& program);

}  // namespace nncc
