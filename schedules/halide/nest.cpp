#include "schedules/halide/nest.h"

#include "compiler/types/lower_formula.h"
#include "schedules/halide/placeholders.h"
#include "schedules/halide/scalar.h"
#include "schedules/halide/short_floats.h"
#include "schedules/halide/tables.h"

namespace nncc {
namespace {

namespace hi = Halide::Internal;

Halide::Type storage_type(DType dtype) {
  return halide_type(dtype == DType::Bool ? DType::UInt8 : dtype);
}

Expr start_of(const Halide::ImageParam& buffer) {
  return hi::Variable::make(Halide::Handle(), buffer.name(), buffer.parameter());
}

/// Makes a lowered pipeline take bare pointers: all its buffers are flat and start at index 0.
class UseBarePointers : public hi::IRMutator {
 protected:
  using IRMutator::visit;

  Expr visit(const hi::Call* call) override {
    if (call->name == hi::Call::buffer_get_host) {
      return hi::Variable::make(call->type, call->args[0].as<hi::Variable>()->name);
    }
    if (call->name == hi::Call::buffer_get_min) return hi::make_zero(call->type);
    if (call->name.starts_with("_halide_buffer_")) bug("a pipeline calls " + call->name);
    return IRMutator::visit(call);
  }

  hi::Stmt visit(const hi::AssertStmt*) override { return hi::Evaluate::make(0); }
};

const Halide::Param<int>& parameter_for(const std::string& symbol) {
  static std::map<std::string, Halide::Param<int>> parameters;
  return parameters.try_emplace(symbol, "size_" + symbol).first->second;
}

/// Where an element of a table is in the panels of its transpose.
Expr packed_position(const TiedTable& table, const Expr& index) {
  const packing::PanelOrder& order = table.order;
  const Expr column = index / number(table.depth);
  const Expr k = index % number(table.depth);
  const Expr vector = column / number(order.lanes);
  const Expr lane = column - min(vector * number(order.lanes), number(order.columns - order.lanes));

  const Expr row = k / number(table.word_depth);
  const Expr in_run = row % number(order.stream_rows);
  const Expr streams = number(order.streams);
  const Expr steps = number(order.stream_rows / order.streams);
  const Expr moved =
      select(in_run < steps * streams, in_run % streams * steps + in_run / streams, in_run);
  const Expr word = vector / number(order.vectors) * number(order.panel_elements()) +
                    (row - in_run + moved) * number(order.width()) +
                    vector % number(order.vectors) * number(order.lanes) + lane;
  return word * number(table.word_depth) + k % number(table.word_depth);
}

struct IndexCode {
  static Expr constant(int64_t value) { return static_cast<int>(value); }
  static Expr symbol(const Symbol& symbol) { return parameter_for(symbol.name); }
  static Expr apply(Formula::Operation operation, const Expr& left, const Expr& right) {
    switch (operation) {
      case Formula::Operation::Add:
        return left + right;
      case Formula::Operation::Multiply:
        return left * right;
      case Formula::Operation::Divide:
        // Halide does not know the bounds of a symbol, and would test the divisor's sign.
        return left / max(right, 1);
      case Formula::Operation::Min:
        return min(left, right);
      case Formula::Operation::Max:
        break;
    }
    return max(left, right);
  }
};

}  // namespace

Expr number(const Formula& value) {
  IndexCode code;
  return lower_index(value, code);
}

Range Range::of_tile(const Split& split, const Expr& tile) {
  if (split.tiles() == 1) return upto(split.extent());
  const Expr begin = tile_start(split, tile);
  const Expr end = begin + number(split.factor());
  return {begin, split.tail() != Tail::None && split.tail() != Tail::Overlap
                     ? min(end, number(split.extent()))
                     : end};
}

Range Range::within(const Piece& piece) const {
  return {max(begin, number(piece.first_tile())), min(end, number(piece.end_tile()))};
}

Expr tile_start(const Split& split, const Expr& tile) {
  const Expr start = tile * number(split.factor());
  return split.tail() == Tail::Overlap ? min(start, number(split.extent() - split.factor()))
                                       : start;
}

Expr after(const Expr& effect, const Expr& value) {
  return hi::Call::make(value.type(), hi::Call::return_second, {effect, value},
                        hi::Call::PureIntrinsic);
}

Halide::RDom make_loops(const std::vector<Range>& ranges) {
  Halide::Region region;
  for (const Range& range : ranges)
    region.emplace_back(range.begin, hi::simplify(range.end - range.begin));
  return Halide::RDom(region);
}

Exprs variables_of(const Halide::RDom& loops) {
  Exprs variables;
  for (int i = 0; i < loops.dimensions(); ++i) variables.emplace_back(loops[i]);
  return variables;
}

void unflatten(const Expr& flat, std::span<const LoopAxis> loops, Exprs& coordinates) {
  // Division takes fewer instructions where LLVM can see that nothing is negative.
  Expr rest = loops.size() > 1 ? max(flat, 0) : flat;
  for (int64_t i = std::ssize(loops) - 1; i >= 0; --i) {
    const Expr extent = hi::simplify(divisor(loops[i].extent));
    coordinates[loops[i].axis] = i > 0 ? rest % extent : rest;
    rest = rest / extent;
  }
}

Expr offset_of(const Exprs& coordinates, const Shape& strides) {
  Expr offset = 0;
  for (size_t axis = 0; axis < strides.size(); ++axis)
    offset += coordinates[axis] * number(strides[axis]);
  return offset;
}

Expr flat_index(const Exprs& coordinates, const Ints& extents) {
  return offset_of(coordinates, strides_of(to_shape(extents)));
}

Nest::Place Nest::locate(Region region, const Expr& index) const {
  if (tied_table_ && region == Region::of_operand(TiedTable::kOperand))
    return {region, packed_position(*tied_table_, index)};
  if (places_.empty()) return {region, index};
  const int64_t byte_offset = std::exchange(region.byte_offset, 0);
  Place place = places_.at(region);
  place.region.byte_offset += byte_offset;
  return {place.region, place.index + index};
}

Halide::ImageParam& Nest::input(Region region, DType dtype, std::string_view name) {
  return inputs_
      .try_emplace({region, dtype}, storage_type(dtype), 1,
                   fmt::format("{}{}", name, inputs_.size()))
      .first->second;
}

Expr Nest::load(Region region, DType dtype, const Expr& index) {
  const Place place = locate(region, index);
  // Not through the image's own Func: Halide would not lift a condition on that out of any loop.
  const Expr element = hi::Call::make(input(place.region, dtype).parameter(), {place.index});
  return dtype == DType::Bool ? element != 0 : element;
}

Expr Nest::load_as(Halide::Type type, Region region, DType dtype, const Expr& index) {
  return convert_half(type, load(region, dtype, index), cpu_);
}

Expr Nest::look_up(Region table, DType dtype, const Expr& byte) {
  return hi::Call::make(input(locate(table, 0).region, dtype, kTablePrefix).parameter(),
                        {Halide::cast<int>(byte)});
}

Exprs Nest::address(Region region, const Expr& byte) {
  ensure(places_.empty(), "an inner plan takes an address");
  return {start_of(input(region, DType::UInt8)), byte};
}

Expr Nest::prefetch(Region region, DType dtype, const Expr& index) {
  const Place place = locate(region, index);
  const Halide::ImageParam& source = input(place.region, dtype);
  return hi::Call::make(source.type(), hi::Call::prefetch, {start_of(source), place.index, 1, 1},
                        hi::Call::Intrinsic);
}

Halide::Stage Nest::store(const Halide::RDom& loops, int unrolled, Region region, const Expr& index,
                          const Expr& value) {
  Expr stored = value.type().is_bool() ? Halide::cast<uint8_t>(value) : value;
  if (value.type() == Halide::Float(16)) stored = Halide::reinterpret<uint16_t>(value);
  const Place place = locate(region, index);
  if (!output_.defined()) {
    output_(Halide::Var()) = Halide::undef(stored.type());
    output_region_ = place.region;
  }
  ensure(place.region == output_region_, "a step writes two regions");
  // Halide finds the loops through their variables, so one must be mentioned.
  output_(place.index + 0 * loops[0]) = stored;
  Halide::Stage stage = output_.update(output_.num_update_definitions() - 1);
  stage.allow_race_conditions().never_partition_all();
  if (!hi::is_const_one(loops[0].extent())) stage.vectorize(loops[0]);
  for (int i = 1; i <= unrolled; ++i) stage.unroll(loops[i]);
  return stage;
}

std::vector<Nest::Argument> Nest::arguments() const {
  std::vector<Argument> result = {{output_region_, output_.name()}};
  for (const auto& [key, image] : inputs_) result.push_back({key.first, image.name()});
  return result;
}

hi::LoweredFunc Nest::lower(const std::string& name, const std::vector<std::string>& symbols,
                            const Halide::Target& target) {
  std::vector<Halide::Argument> scalars = {task_, round_};
  for (const std::string& symbol : symbols) scalars.push_back(parameter_for(symbol));
  std::vector<Halide::Argument> declared = scalars;
  for (const auto& [key, image] : inputs_) declared.push_back(image);
  const Halide::Module module = Halide::Pipeline(output_).compile_to_module(
      declared, name, target, Halide::LinkageType::External);

  std::vector<Halide::Argument> bare;
  for (const Argument& argument : arguments()) {
    bare.emplace_back(argument.name + ".buffer", Halide::Argument::InputScalar, Halide::Handle(), 0,
                      Halide::ArgumentEstimates());
  }
  bare.insert(bare.end(), scalars.begin(), scalars.end());
  return {name, bare,
          expand_placeholders(
              look_up_in_registers(UseBarePointers().mutate(module.get_function_by_name(name).body),
                                   cpu_),
              cpu_),
          Halide::LinkageType::External};
}

}  // namespace nncc
