// A qemu-user plugin. Between two markers it counts the blocks that run and plays their loads and
// stores through a model of the caches. Arguments: out=FILE l1=KiB:WAYS l2=KiB:WAYS l3=KiB:WAYS.
//
// FILE.windows is 32-bit words. For each window of instructions: the counters below, the number of
// blocks, then (block, runs) pairs. FILE.blocks has a line of address and machine words per block.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "markers.h"

// Version 1 of the plugin interface, as in Debian 12's qemu, whose packages have no header for it.
int qemu_plugin_version = 1;
void qemu_plugin_reset(uint64_t, void (*)(uint64_t));
void qemu_plugin_register_vcpu_syscall_cb(uint64_t, void*);
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t, void*);
void qemu_plugin_register_vcpu_tb_exec_cb(void*, void*, int, void*);
void qemu_plugin_register_vcpu_mem_cb(void*, void*, int, int, void*);
size_t qemu_plugin_tb_n_insns(void*);
uint64_t qemu_plugin_tb_vaddr(void*);
void* qemu_plugin_tb_get_insn(void*, size_t);
const void* qemu_plugin_insn_data(void*);
_Bool qemu_plugin_mem_is_store(uint32_t);

enum { SYSCALL_CLOSE = 57, WINDOW = 8192, LINE_BITS = 6, LEVELS = 3 };
enum { L1_FILLS, L2_FILLS, MEMORY_READS, MEMORY_WRITES, CALL, COUNTERS };

typedef struct {
  uint32_t id, length, runs;
} Block;
// A set is ordered from the newest entry to the oldest. An entry is its line, times two, plus
// dirty.
typedef struct {
  uint64_t* entries;
  uint32_t sets, ways;
} Cache;

static Cache caches[LEVELS];
static uint32_t counters[COUNTERS], instructions, block_count, active_count, call;
static Block* active[WINDOW];
static FILE *windows, *blocks;
static int recording;
static unsigned traced_thread;

static void touch(int level, uint64_t line, int dirty, int is_write_back) {
  if (level == LEVELS) {
    counters[is_write_back ? MEMORY_WRITES : MEMORY_READS]++;
    return;
  }
  const Cache* cache = &caches[level];
  if (!cache->sets) return touch(level + 1, line, dirty, is_write_back);
  uint64_t* set = cache->entries + (line & (cache->sets - 1)) * cache->ways;
  uint32_t way = 0;
  while (way + 1 < cache->ways && set[way] >> 1 != line) way++;
  const uint64_t old = set[way];
  for (; way; way--) set[way] = set[way - 1];
  set[0] = line << 1 | dirty;
  if (old >> 1 == line) {
    set[0] |= old & 1;
    return;
  }
  // These cores stream whole lines out without reading them first, so only a load fills a line.
  if (!dirty) {
    if (level < 2) counters[level ? L2_FILLS : L1_FILLS]++;
    touch(level + 1, line, 0, 0);
  }
  if (old & 1) touch(level + 1, old >> 1, 1, 1);
}

static void end_window(void) {
  counters[CALL] = call;
  fwrite(counters, 4, COUNTERS, windows);
  fwrite(&active_count, 4, 1, windows);
  for (uint32_t i = 0; i < active_count; i++) {
    fwrite((uint32_t[]){active[i]->id, active[i]->runs}, 4, 2, windows);
    active[i]->runs = 0;
  }
  memset(counters, 0, sizeof counters);
  active_count = instructions = 0;
}

static void on_access(unsigned thread, uint32_t info, uint64_t address, void* unused) {
  static uint64_t last;
  if (!recording || thread != traced_thread) return;
  const uint64_t entry = address >> LINE_BITS << 1 | qemu_plugin_mem_is_store(info);
  if (entry != last) touch(0, entry >> 1, entry & 1, 0);
  last = entry;
}

static void on_run(unsigned thread, Block* block) {
  if (!recording || thread != traced_thread) return;
  if (instructions >= WINDOW) end_window();
  if (!block->runs++) active[active_count++] = block;
  instructions += block->length;
}

static void on_translation(uint64_t id, void* code) {
  Block* block = malloc(sizeof *block);
  *block = (Block){block_count++, qemu_plugin_tb_n_insns(code), 0};
  fprintf(blocks, "%lx", qemu_plugin_tb_vaddr(code));
  for (uint32_t i = 0; i < block->length; i++) {
    void* instruction = qemu_plugin_tb_get_insn(code, i);
    fprintf(blocks, " %x", *(const uint32_t*)qemu_plugin_insn_data(instruction));
    qemu_plugin_register_vcpu_mem_cb(instruction, on_access, 0, 3, NULL);
  }
  fputc('\n', blocks);
  qemu_plugin_register_vcpu_tb_exec_cb(code, on_run, 0, block);
}

static void start(uint64_t id);

static void on_syscall(uint64_t id, unsigned thread, int64_t number, uint64_t argument) {
  if (number == SYSCALL_CLOSE && (int32_t)argument == kStart) {
    traced_thread = thread;
    qemu_plugin_reset(id, start);  // Nothing is instrumented before this, so loading is quick.
  } else if (number == SYSCALL_CLOSE && (int32_t)argument == kNextCall) {
    end_window();
    ++call;
  } else if (number == SYSCALL_CLOSE && (int32_t)argument == kStop) {
    end_window();
    recording = 0;
    fflush(NULL);
  }
}

static void start(uint64_t id) {
  qemu_plugin_register_vcpu_syscall_cb(id, on_syscall);
  qemu_plugin_register_vcpu_tb_trans_cb(id, on_translation);
  recording = 1;
}

int qemu_plugin_install(uint64_t id, const void* info, int count, char** arguments) {
  for (int i = 0; i < count; i++) {
    unsigned level, kib, ways;
    char path[4096];
    if (sscanf(arguments[i], "l%u=%u:%u", &level, &kib, &ways) == 3 && level - 1 < LEVELS) {
      caches[level - 1] = (Cache){calloc(kib * 16, 8), kib * 16 / ways, ways};
    } else if (!strncmp(arguments[i], "out=", 4)) {
      snprintf(path, sizeof path, "%s.windows", arguments[i] + 4);
      windows = fopen(path, "wb");
      snprintf(path, sizeof path, "%s.blocks", arguments[i] + 4);
      blocks = fopen(path, "w");
    }
  }
  qemu_plugin_register_vcpu_syscall_cb(id, on_syscall);
  return !windows || !blocks;
}
