#pragma once

#include "frontends/compose/fourier.h"

/// A complex64 is held as the uint64 with its bits, so whatever only moves elements takes it as it
/// is.
namespace nncc::tensorflow {

compose::Complex unpack_complex(Builder& builder, Value bits);
Value pack_complex(const compose::Complex& x);

}  // namespace nncc::tensorflow
