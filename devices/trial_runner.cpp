#include "devices/trial_runner.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/xxhash.h>

#include <cmath>

#include "compiler/ir/graph_evaluator.h"
#include "support/text.h"

namespace nncc {
namespace {

using runner::Command;

constexpr int64_t kCallWords = sizeof(runtime::Call) / sizeof(intptr_t);

template <typename T>
std::string_view bytes_of(const std::vector<T>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)};
}

/// As the device's pointers, which are little-endian.
std::string words_of(const Ints& values, int64_t word_bytes) {
  std::string bytes;
  for (const int64_t& value : values)
    bytes.append(reinterpret_cast<const char*>(&value), word_bytes);
  return bytes;
}

std::string digest(std::string_view bytes) {
  const llvm::XXH128_hash_t hash = llvm::xxh3_128bits(llvm::arrayRefFromStringRef(bytes));
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

runner::Pass pass_over(const TrialRunner::Lineup& lineup, int64_t first, int64_t end,
                       bool is_timed) {
  return {lineup.calls_address + first * kCallWords * lineup.scheduled.target.word_bytes(),
          end - first, is_timed ? 1 : 0};
}

}  // namespace

class TrialRunner::Memory {
 public:
  Memory(Connection& connection, int64_t address, int64_t bytes)
      : address(address), bytes(bytes), connection_(connection) {}
  Memory(const Memory&) = delete;
  Memory& operator=(const Memory&) = delete;
  ~Memory() { connection_.request(Command::Unmap, address, bytes); }

  const int64_t address;
  const int64_t bytes;

 private:
  Connection& connection_;
};

TrialRunner::TrialRunner(std::unique_ptr<Connection> connection, const Program& program,
                         std::span<const Tensor> inputs, std::vector<KernelCall> trace,
                         int64_t threads)
    : connection_(std::move(connection)),
      inputs_(inputs.begin(), inputs.end()),
      trace_(std::move(trace)),
      threads_(threads) {
  connection_->request(Command::Start, threads);
  require(connection_->receive_number() != 0, "{} cannot start {} threads",
          to_string(connection_->device()), threads);
  row_padding_ = allocate(std::ssize(inputs) * byte_size(DType::Int32), Use::Data);
  overflow_ = allocate(byte_size(DType::Int32), Use::Data);
  for (int64_t i = 0; i < std::ssize(inputs); ++i) {
    if (std::ranges::count(program.states, i, &State::input_index) == 0)
      ports_.push_back(upload(inputs[i].bytes(), Use::Constants));
  }
  for (const Port& port : program.outputs) ports_.push_back(allocate(port.type.bytes(), Use::Data));
}

TrialRunner::SharedMemory TrialRunner::allocate(int64_t bytes, Use use) {
  // As net_create does it.
  const bool is_huge = use == Use::Workspace && runtime::deserves_huge_pages(bytes);
  bytes = is_huge ? round_up(bytes, runtime::kHugePageBytes) : std::max<int64_t>(bytes, 1);
  connection_->request(Command::Map, bytes, is_huge ? 1 : 0);
  const int64_t address = connection_->receive_number();
  require(address != 0, "{} has no memory left for {} more", to_string(connection_->device()),
          format_bytes(bytes));
  return std::make_shared<Memory>(*connection_, address, bytes);
}

void TrialRunner::fill(const Memory& memory, std::string_view bytes, Use use) {
  connection_->write({0, memory.address}, bytes);
  connection_->request(Command::Seal, memory.address, memory.bytes, use == Use::Code ? 1 : 0);
  require(connection_->receive_number() != 0, "{} does not let a program load code",
          to_string(connection_->device()));
}

TrialRunner::SharedMemory TrialRunner::upload(std::string_view bytes, Use use) {
  SharedMemory memory = allocate(std::ssize(bytes), use);
  fill(*memory, bytes, use);
  return memory;
}

TrialRunner::SharedMemory TrialRunner::weights_of(const WeightBlock& block) {
  std::weak_ptr<const Memory>& known = weights_[{block.buffer, block.packing}];
  SharedMemory memory = known.lock();
  if (memory) return memory;
  const std::string packed = block.packing ? pack(*block.packing, block.source) : std::string();
  known = memory = upload(block.packing ? packed : block.source.bytes(), Use::Constants);
  return memory;
}

TrialRunner::SharedMemory TrialRunner::image_of(const RoutineCode& code) {
  std::weak_ptr<const Memory>& known = images_[digest(*code.image)];
  SharedMemory memory = known.lock();
  if (!memory) known = memory = upload(*code.image, Use::Code);
  return memory;
}

void TrialRunner::make_room_for(const ScheduledProgram& scheduled) {
  if (workspace_ && scheduled.arena.bytes <= arena_bytes_ &&
      scheduled.scratch_bytes <= scratch_bytes_)
    return;
  arena_bytes_ = std::max(arena_bytes_, scheduled.arena.bytes);
  scratch_bytes_ = std::max(scratch_bytes_, scheduled.scratch_bytes);
  workspace_.reset();
  workspace_ = allocate(arena_bytes_ + threads_ * scratch_bytes_, Use::Workspace);
  // The bases of the weights and the sizes are 0, since calls have their whole addresses.
  Ints bases = {0, workspace_->address, row_padding_->address, 0};
  for (const SharedMemory& port : ports_) bases.push_back(port->address);
  bases_ = upload(words_of(bases, scheduled.target.word_bytes()), Use::Constants);
  connection_->request(Command::Attach, bases_->address, workspace_->address + arena_bytes_,
                       scratch_bytes_);
}

TrialRunner::Lineup TrialRunner::load(ScheduledProgram scheduled,
                                      std::span<const RoutineCode> code) {
  const auto is_gone = [](const auto& entry) { return entry.second.expired(); };
  std::erase_if(weights_, is_gone);
  std::erase_if(images_, is_gone);
  make_room_for(scheduled);
  std::vector<SharedMemory> memory;
  // What to add to an offset into the weights, by the offset at which a block starts.
  std::map<int64_t, int64_t> displacements;
  for (const WeightBlock& block : scheduled.weights) {
    displacements[block.offset] = memory.emplace_back(weights_of(block))->address - block.offset;
  }
  Ints images;
  for (const RoutineCode& routine : code)
    images.push_back(memory.emplace_back(image_of(routine))->address);

  // The table has the calls, then the addresses of their operands, then the values of symbols.
  const int64_t word_bytes = scheduled.target.word_bytes();
  Ints first_calls = {0};
  int64_t operand_words = 0;
  int64_t symbols = 0;
  for (const auto& [kernel, sizes] : trace_) {
    const Plan& plan = scheduled.plan_of(kernel);
    first_calls.push_back(first_calls.back() +
                          std::ranges::count_if(plan.phases, [&](const Phase& phase) {
                            return phase.tasks.evaluate(sizes) > 0;
                          }));
    operand_words += 2 * (std::ssize(scheduled.kernels[kernel].locations) +
                          std::ssize(plan.symbols) + (plan.reports_overflow ? 1 : 0));
    symbols += std::ssize(plan.symbols);
  }
  const int64_t call_words = first_calls.back() * kCallWords;
  const Memory& table = *memory.emplace_back(
      allocate((call_words + operand_words + symbols) * word_bytes, Use::Constants));
  const auto address_of_word = [&](int64_t word) { return table.address + word * word_bytes; };
  Ints calls;
  Ints operands;
  Ints values;
  for (const auto& [index, sizes] : trace_) {
    const ScheduledKernel& kernel = scheduled.kernels[index];
    const int64_t operands_address = address_of_word(call_words + std::ssize(operands));
    for (const Location& location : kernel.locations) {
      auto [base, offset] = location.at(sizes);
      if (base == runtime::kWeightsBase)
        offset += std::prev(displacements.upper_bound(location.start.offset))->second;
      operands.insert(operands.end(), {base, offset});
    }
    for (const std::string& symbol : scheduled.plan_of(index).symbols) {
      operands.insert(
          operands.end(),
          {runtime::kSizesBase, address_of_word(call_words + operand_words + std::ssize(values))});
      values.push_back(sizes.at(symbol));
    }
    if (scheduled.plan_of(index).reports_overflow)
      operands.insert(operands.end(), {runtime::kSizesBase, overflow_->address});
    auto entry = code[kernel.routine].phases.begin();
    for (const Phase& phase : scheduled.plan_of(index).phases) {
      const int64_t function = images[kernel.routine] + *entry++;
      if (const int64_t tasks = phase.tasks.evaluate(sizes); tasks > 0)
        calls.insert(calls.end(), {function, operands_address, tasks, grain_of(phase, tasks)});
    }
  }
  fill(table,
       words_of(calls, word_bytes) + words_of(operands, word_bytes) + words_of(values, word_bytes),
       Use::Constants);
  return {std::move(scheduled), table.address, std::move(first_calls), std::move(memory)};
}

void TrialRunner::write_states(const ScheduledProgram& scheduled) {
  const Program& program = scheduled.program;
  const SymbolValues sizes = symbol_values_of(program.graph_inputs(), inputs_);
  for (size_t i = 0; i < program.states.size(); ++i) {
    const State& state = program.states[i];
    connection_->write(scheduled.states[i].first, state.view.layout.at(sizes),
                       inputs_[state.input_index]);
  }
}

std::vector<double> TrialRunner::execute(const std::vector<runner::Pass>& passes) {
  int64_t timed = 0;
  for (const runner::Pass& pass : passes) timed += pass.is_timed * pass.count;
  // Slack for page faults and the like, and then CPU time on all threads.
  constexpr double kSlackSeconds = 3;
  const double seconds = kSlackSeconds + time_limit_ * static_cast<double>(passes.size());
  connection_->request(Command::Execute, std::ssize(passes),
                       time_limit_ > 0 ? std::lround(seconds) * threads_ : 0);
  connection_->send(bytes_of(passes));
  return connection_->receive_times(timed);
}

std::vector<Tensor> TrialRunner::results_of(const Lineup& lineup, const Ints& routines) {
  const ScheduledProgram& scheduled = lineup.scheduled;
  // An element that a kernel fails to write must not hold what another lineup put there.
  connection_->request(Command::Spoil, workspace_->address, workspace_->bytes);
  for (const SharedMemory& port : std::span(ports_).last(scheduled.program.outputs.size()))
    connection_->request(Command::Spoil, port->address, port->bytes);
  write_states(scheduled);
  std::vector<Tensor> results(routines.size());
  std::set<int64_t> unseen(routines.begin(), routines.end());
  int64_t next_call = 0;
  for (size_t i = 0; i < trace_.size(); ++i) {
    const auto& [kernel, sizes] = trace_[i];
    const int64_t routine = scheduled.kernels[kernel].routine;
    if (unseen.erase(routine) == 0) continue;
    execute({pass_over(lineup, next_call, lineup.first_calls[i + 1], true)});
    next_call = lineup.first_calls[i + 1];
    results[std::ranges::find(routines, routine) - routines.begin()] =
        connection_->read(scheduled.kernels[kernel].locations[runtime::kResultSlot].at(sizes),
                          scheduled.program.kernels[kernel].result.layout.at(sizes));
  }
  return results;
}

std::vector<std::vector<double>> TrialRunner::time(std::span<const Lineup* const> lineups,
                                                   bool warms_up) {
  std::vector<runner::Pass> passes;
  for (const Lineup* lineup : lineups) {
    if (warms_up) passes.push_back(pass_over(*lineup, 0, lineup->first_calls.back(), false));
    passes.push_back(pass_over(*lineup, 0, lineup->first_calls.back(), true));
  }
  const std::vector<double> all = execute(passes);
  std::span<const double> calls = all;
  std::vector<std::vector<double>> times;
  for (const Lineup* lineup : lineups) {
    std::vector<double>& by_kernel = times.emplace_back(lineup->scheduled.kernels.size());
    const Ints& first = lineup->first_calls;
    for (size_t i = 0; i < trace_.size(); ++i)
      by_kernel[trace_[i].kernel] +=
          std::reduce(calls.begin() + first[i], calls.begin() + first[i + 1]);
    calls = calls.subspan(first.back());
  }
  return times;
}

}  // namespace nncc
