#include "codegen/device/trial_runner.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/xxhash.h>

#include <cmath>

#include "compiler/support/text.h"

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
                         std::span<const Tensor> inputs, int64_t threads)
    : connection_(std::move(connection)), threads_(threads) {
  connection_->request(Command::Start, threads);
  require(connection_->receive_number() != 0, "{} cannot start {} threads",
          to_string(connection_->device()), threads);
  row_padding_ = allocate(std::ssize(inputs) * byte_size(DType::Int32), Use::Data);
  for (const Tensor& input : inputs) ports_.push_back(upload(input.bytes(), Use::Constants));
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

TrialRunner::SharedMemory TrialRunner::weights_of(const ScheduledProgram& scheduled,
                                                  const WeightBlock& block) {
  const auto [buffer, routine, operand] = block.origin;
  const std::string origin = fmt::format("{} {} {} ", buffer, routine, operand);
  const std::string schedule =
      block.pack ? describe_schedule(scheduled.routines[routine].plan) : "";
  std::weak_ptr<const Memory>& by_schedule = shared_[origin + schedule];
  if (SharedMemory memory = by_schedule.lock()) return memory;
  // Most choices leave the packing as it is.
  const std::string packed = block.pack ? block.pack(block.source) : std::string();
  std::weak_ptr<const Memory>& by_contents = shared_[origin + digest(packed)];
  SharedMemory memory = by_contents.lock();
  if (!memory) memory = upload(block.pack ? packed : block.source.bytes(), Use::Constants);
  by_schedule = by_contents = memory;
  return memory;
}

TrialRunner::SharedMemory TrialRunner::image_of(const RoutineCode& code) {
  std::weak_ptr<const Memory>& known = shared_[digest(*code.image)];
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
  // The base of the weights is 0, since each block of them has an address of its own.
  Ints bases = {0, workspace_->address, row_padding_->address};
  for (const SharedMemory& port : ports_) bases.push_back(port->address);
  bases_ = upload(words_of(bases, scheduled.target.word_bytes()), Use::Constants);
  connection_->request(Command::Attach, bases_->address, workspace_->address + arena_bytes_,
                       scratch_bytes_);
}

TrialRunner::Lineup TrialRunner::load(ScheduledProgram scheduled,
                                      std::span<const RoutineCode> code) {
  std::erase_if(shared_, [](const auto& entry) { return entry.second.expired(); });
  make_room_for(scheduled);
  std::vector<SharedMemory> memory;
  // What to add to an offset into the weights, by the offset at which a block starts.
  std::map<int64_t, int64_t> displacements;
  for (const WeightBlock& block : scheduled.weights) {
    displacements[block.offset] =
        memory.emplace_back(weights_of(scheduled, block))->address - block.offset;
  }
  Ints images;
  for (const RoutineCode& routine : code)
    images.push_back(memory.emplace_back(image_of(routine))->address);

  const int64_t word_bytes = scheduled.target.word_bytes();
  int64_t words = scheduled.calls * kCallWords;
  for (const ScheduledKernel& kernel : scheduled.kernels) words += 2 * std::ssize(kernel.addresses);
  const Memory& table = *memory.emplace_back(allocate(words * word_bytes, Use::Constants));
  Ints calls;
  Ints operands;
  for (const ScheduledKernel& kernel : scheduled.kernels) {
    const int64_t operands_address =
        table.address + (scheduled.calls * kCallWords + std::ssize(operands)) * word_bytes;
    for (auto [base, offset] : kernel.addresses) {
      if (base == runtime::kWeightsBase)
        offset += std::prev(displacements.upper_bound(offset))->second;
      operands.insert(operands.end(), {base, offset});
    }
    auto entry = code[kernel.routine].phases.begin();
    for (const Phase& phase : scheduled.routines[kernel.routine].plan.phases) {
      calls.insert(calls.end(), {images[kernel.routine] + *entry++, operands_address, phase.tasks,
                                 grain_of(phase)});
    }
  }
  calls.insert(calls.end(), operands.begin(), operands.end());
  fill(table, words_of(calls, word_bytes), Use::Constants);
  return {std::move(scheduled), table.address, std::move(memory)};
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

std::vector<Tensor> TrialRunner::results_of(const Lineup& lineup, const Ints& kernels) {
  const ScheduledProgram& scheduled = lineup.scheduled;
  // An element that a kernel fails to write must not hold what another lineup put there.
  connection_->request(Command::Spoil, workspace_->address, workspace_->bytes);
  for (const SharedMemory& port : std::span(ports_).last(scheduled.program.outputs.size()))
    connection_->request(Command::Spoil, port->address, port->bytes);
  std::vector<Tensor> results;
  int64_t next_call = 0;
  for (const int64_t kernel : kernels) {
    execute({pass_over(lineup, next_call, scheduled.end_call(kernel), true)});
    next_call = scheduled.end_call(kernel);
    results.push_back(connection_->read(scheduled.kernels[kernel].addresses[runtime::kResultSlot],
                                        scheduled.program.kernels[kernel].result.layout));
  }
  return results;
}

std::vector<std::vector<double>> TrialRunner::time(std::span<const Lineup* const> lineups,
                                                   bool warms_up) {
  std::vector<runner::Pass> passes;
  for (const Lineup* lineup : lineups) {
    if (warms_up) passes.push_back(pass_over(*lineup, 0, lineup->scheduled.calls, false));
    passes.push_back(pass_over(*lineup, 0, lineup->scheduled.calls, true));
  }
  const std::vector<double> all = execute(passes);
  std::span<const double> calls = all;
  std::vector<std::vector<double>> times;
  for (const Lineup* lineup : lineups) {
    times.push_back(lineup->scheduled.sum_by_kernel(calls));
    calls = calls.subspan(lineup->scheduled.calls);
  }
  return times;
}

}  // namespace nncc
