#pragma once

#include <ucontext.h>

#include <csetjmp>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>
#include <string_view>
#include <unordered_set>

namespace nncc::testing {

/// A model checker for real code. Threads are coroutines that give way at each `pause`. A state is
/// the `World` with every thread's registers and stack, and from each new one every thread that is
/// ready is tried. A fault is printed with the order that led to it, and ends the program.
template <typename World, int kThreads>
class Scheduler {
 public:
  using Start = void* (*)(void*);

  explicit Scheduler(World& world) noexcept : world_(world) {}

  /// Returns the number of states.
  size_t explore(Start first) {
    spawn(first, nullptr);
    visit();
    return seen_.size();
  }

  int spawn(Start start, void* argument) {
    int index = 0;
    while (threads_[index].start != nullptr) ++index;
    threads_[index].start = start;
    threads_[index].argument = argument;
    return index;
  }

  int current() const { return current_; }
  bool has_ended(int thread) const { return threads_[thread].has_ended; }

  /// Lets other threads run, for at least as long as `is_ready` says no.
  [[gnu::noinline]] void pause(bool (*is_ready)(int thread) = nullptr) {
    Thread& thread = threads_[current_];
    thread.is_ready = is_ready;
    // The margin covers this function's own frame.
    const char* const deepest = static_cast<char*>(__builtin_frame_address(0)) - 64;
    thread.depth = stack_end(current_) - deepest;
    if (_setjmp(thread.registers) == 0) _longjmp(explorer_, 1);
  }

  /// Both answers are tried, and no other thread runs in between.
  bool choose() {
    chooser_ = current_;
    pause();
    return answer_;
  }

  void require(bool condition, const char* fault) const {
    if (condition) return;
    std::printf("%s, after steps of the threads %s\n", fault, order_.c_str());
    std::exit(1);
  }

 private:
  static constexpr size_t kStackBytes = size_t{64} << 10U;

  struct Thread {
    Start start;
    void* argument;
    bool (*is_ready)(int thread);
    /// Of its stack. 0 until it has begun.
    size_t depth;
    bool has_ended;
    jmp_buf registers;
  };

  char* stack_end(int thread) { return stacks_[thread] + kStackBytes; }

  template <typename Visitor>
  void for_each_part_of_state(const Visitor& visit_part) {
    visit_part(&world_, sizeof(world_));
    visit_part(&chooser_, sizeof(chooser_));
    visit_part(threads_, sizeof(threads_));
    for (int i = 0; i < kThreads; ++i)
      visit_part(stack_end(i) - threads_[i].depth, threads_[i].depth);
  }

  void visit() {
    std::string state;
    for_each_part_of_state(
        [&](void* part, size_t bytes) { state.append(static_cast<char*>(part), bytes); });
    if (!seen_.insert(std::hash<std::string>()(state)).second) return;
    bool can_go_on = false;
    bool have_all_ended = true;
    for (int move = 0; move < (chooser_ >= 0 ? 2 : kThreads); ++move) {
      const int index = chooser_ >= 0 ? chooser_ : move;
      const Thread& thread = threads_[index];
      if (thread.start == nullptr || thread.has_ended) continue;
      have_all_ended = false;
      if (thread.is_ready != nullptr && !thread.is_ready(index)) continue;
      can_go_on = true;
      answer_ = move == 1;
      order_.push_back(static_cast<char>('0' + index));
      resume(index);
      visit();
      order_.pop_back();
      const char* saved = state.data();
      for_each_part_of_state([&](void* part, size_t bytes) {
        std::memcpy(part, saved, bytes);
        saved += bytes;
      });
    }
    require(can_go_on || have_all_ended, "a hang");
  }

  [[gnu::noinline]] void resume(int index) {
    current_ = index;
    chooser_ = -1;
    // What earlier orders left below the frames would make equal states look different.
    constexpr size_t kDeepestCall = 512;
    std::memset(stack_end(index) - threads_[index].depth - kDeepestCall, 0, kDeepestCall);
    if (_setjmp(explorer_) != 0) return;
    if (threads_[index].depth != 0) _longjmp(threads_[index].registers, 1);
    if (beginning_.uc_stack.ss_sp == nullptr) getcontext(&beginning_);
    beginning_.uc_stack = {.ss_sp = stacks_[index], .ss_flags = 0, .ss_size = kStackBytes};
    running = this;
    makecontext(&beginning_, begin, 0);
    setcontext(&beginning_);
  }

  static void begin() {
    Thread& thread = running->threads_[running->current_];
    const Start start = thread.start;
    start(thread.argument);
    std::memset(&thread, 0, sizeof(thread));
    thread.start = start;
    thread.has_ended = true;
    _longjmp(running->explorer_, 1);
  }

  static inline Scheduler* running = nullptr;

  World& world_;
  Thread threads_[kThreads] = {};
  alignas(64) char stacks_[kThreads][kStackBytes] = {};
  int current_ = 0;
  int chooser_ = -1;
  bool answer_ = false;
  jmp_buf explorer_ = {};
  ucontext_t beginning_ = {};
  std::string order_;
  std::unordered_set<size_t> seen_;
};

}  // namespace nncc::testing
