// Runs a kernel's steps block by block and warp by warp, in a shuffled order, 32 lanes at a time.
#include <fenv.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef uint64_t u64;
typedef int64_t s64;
typedef uint32_t u32;

enum Operation {
  MOVE, CONVERT, ADD, SUB, MUL, MULHI, FMA, DIV, REM, MIN, MAX, NEG, ABS, COPYSIGN, SQRT, EX2, LG2,
  ROUND, TRUNCATE, FLOOR, CEILING, AND, OR, XOR, SHL, SHR, POPC, CLZ, BREV, PRMT, SELECT, COMPARE,
  FIND_LANE, SHUFFLE, VOTE, LOAD, STORE, ATOMIC, JUMP, BARRIER, EXIT, TRAP
};
enum Special {
  ALWAYS, TID_X, TID_Y, TID_Z, NTID_X, NTID_Y, NTID_Z, CTAID_X, CTAID_Y, CTAID_Z,
  NCTAID_X, NCTAID_Y, NCTAID_Z, LANEID, SHARED_BASE, LOCAL_BASE, PARAMETER_BASE
};
enum { UNSIGNED, SIGNED, FLOAT };
enum { SHARED_BYTES = 1 << 17 };

typedef struct {
  int32_t operation, source_type, result_type, mode, rounding, flushes, guard, result, a, b, c;
  int32_t n_instructions, n_float64, line;
} Step;

typedef struct {
  u64 instructions, lanes, float64, loads, load_sectors, stores, store_sectors, longest_block;
} Counts;

typedef struct {
  const Step *steps;
  const u64 *constants;  // Pairs of a register and its value.
  const u64 *extents;    // Pairs of addresses, between which a checked kernel may reach.
  const char *parameters;
  u64 entry, n_registers, n_constants, n_extents, parameter_bytes, local_bytes, shared_bytes;
  u64 grid[3], block[3], is_checked, seed;
  Counts counts;
  char fault[160];
} Launch;

typedef union {
  u64 u[32];
  s64 s[32];
  double f[32];
} Lanes;

typedef struct {
  Lanes *registers;
  u32 next[32];  // Each lane's step.
  u32 number, live, waiting;
} Warp;

static Launch *launch;
static char shared[SHARED_BYTES] __attribute__((aligned(16))), *locals;
static u64 all_local_bytes;

#define EACH for (int lane = 0; lane < 32; lane++)
#define EACH_OF(mask) EACH if ((mask) >> lane & 1)
#define KIND(type) ((type) >> 8)
#define BITS(type) ((type) & 255)

static void fail(const char *what, const Step *step, u32 thread) {
  if (!launch->fault[0])
    snprintf(launch->fault, sizeof launch->fault, "%s, at PTX line %d in thread %u", what,
             step->line, thread);
}

#include "arithmetic.h"
#include "races.h"

static char *reach(u64 address, int kind, const Step *step, u32 thread) {
  int size = BITS(step->result_type) / 8;
  if (launch->is_checked) check_access(address, size, kind, step, thread);
  return launch->fault[0] ? shared : (char *)address;
}

// The 32-byte sectors of global memory that one access by a warp touches.
static void count_sectors(const Lanes *addresses, u32 mask, u64 *n_accesses, u64 *n_sectors) {
  if (!launch->is_checked || !is_global(addresses->u[__builtin_ctz(mask)])) return;
  u64 seen[32];
  int n_seen = 0;
  EACH_OF(mask) {
    int place = n_seen;
    while (place && seen[place - 1] != addresses->u[lane] / 32) place--;
    if (!place) seen[n_seen++] = addresses->u[lane] / 32;
  }
  *n_accesses += 1;
  *n_sectors += n_seen;
}

static void load_or_store(const Step *step, Warp *warp, u32 mask) {
  Lanes *registers = warp->registers, addresses, values = registers[step->result];
  Counts *counts = &launch->counts;
  int size = BITS(step->result_type) / 8, loads = step->operation == LOAD;
  EACH addresses.u[lane] =
      registers[step->a].u[lane] + registers[step->b].u[lane] + registers[step->c].u[lane];
  if (!step->mode)  // The later parts of a vector come with its first.
    count_sectors(&addresses, mask, loads ? &counts->loads : &counts->stores,
                  loads ? &counts->load_sectors : &counts->store_sectors);
  EACH_OF(mask) {
    char *place = reach(addresses.u[lane], loads ? READ : WRITE, step, 32 * warp->number + lane);
    void *to = loads ? (void *)&values.u[lane] : place;
    void *from = loads ? place : (void *)&values.u[lane];
    size == 8 ? memcpy(to, from, 8) : size == 4 ? memcpy(to, from, 4) : memcpy(to, from, size);
  }
  if (loads) put(&registers[step->result], &values, step, mask);
}

static void update_atomically(const Step *step, Warp *warp, u32 mask) {
  static const int operations[] = {ADD, MIN, MAX, AND, OR, XOR};
  enum { EXCHANGE = 6, COMPARE_AND_SWAP };
  Lanes *registers = warp->registers, old = {0};
  int size = BITS(step->result_type) / 8;
  count_sectors(&registers[step->c], mask, &launch->counts.stores, &launch->counts.store_sectors);
  EACH_OF(mask) {
    char *place = reach(registers[step->c].u[lane], UPDATE, step, 32 * warp->number + lane);
    u64 given = registers[step->a].u[lane];
    memcpy(&old.u[lane], place, size);
    if (step->mode == EXCHANGE) {
      memcpy(place, &given, size);
    } else if (step->mode == COMPARE_AND_SWAP) {
      if (!memcmp(place, &given, size)) memcpy(place, &registers[step->b].u[lane], size);
    } else {
      Lanes own[2] = {old, registers[step->a]};
      Step update = {operations[step->mode], step->source_type, step->result_type, .b = 1};
      compute(&update, own, 1u << lane);
      memcpy(place, &own[0].u[lane], size);
    }
  }
  EACH_OF(mask) registers[step->result].u[lane] = old.u[lane];
}

static u32 lanes_where(const Lanes *condition) {
  u32 mask = 0;
  EACH mask |= (u32)(condition->u[lane] & 1) << lane;
  return mask;
}

// Runs the lanes that are furthest behind, to the end of their basic block or a barrier.
static void advance(Warp *warp) {
  u32 ready = warp->live & ~warp->waiting, at = UINT32_MAX, active = 0;
  EACH_OF(ready) at = warp->next[lane] < at ? warp->next[lane] : at;
  EACH active |= (u32)(warp->next[lane] == at) << lane;
  active &= ready;
  for (; active; at++) {
    const Step *step = &launch->steps[at];
    u32 mask = step->guard == ALWAYS ? active : active & lanes_where(&warp->registers[step->guard]);
    launch->counts.instructions += step->n_instructions;
    launch->counts.lanes += step->n_instructions * __builtin_popcount(active);
    launch->counts.float64 += step->n_float64;
    if (!mask) continue;
    switch (step->operation) {
      case JUMP: {
        u32 taken = lanes_where(&warp->registers[step->a]);
        EACH_OF(mask) warp->next[lane] = taken >> lane & 1 ? step->b : step->c;
        return;
      }
      case BARRIER:
        EACH_OF(mask) warp->next[lane] = at + 1;
        warp->waiting |= mask;
        active &= ~mask;
        break;
      case TRAP:
        fail("a trap", step, 32 * warp->number + __builtin_ctz(mask));
        return;
      case EXIT:
        warp->live &= ~mask;
        active &= ~mask;
        break;
      case LOAD:
      case STORE:
        load_or_store(step, warp, mask);
        break;
      case ATOMIC:
        update_atomically(step, warp, mask);
        break;
      case FIND_LANE:
        if (warp->registers[step->c].u[__builtin_ctz(mask)] & warp->live & ~mask)
          fail("a shuffle that some of its lanes miss", step, 32 * warp->number);
        // Falls through.
      default:
        compute(step, warp->registers, mask);
    }
  }
}

// Lets every waiting thread go on. Returns whether there was any.
static int pass_barrier(Warp *warps, u32 n_warps) {
  u32 barrier = 0;
  for (Warp *warp = warps; warp < warps + n_warps; warp++) {
    EACH_OF(warp->waiting) {
      if (barrier && barrier != warp->next[lane])
        fail("threads wait at different barriers", &launch->steps[barrier - 1], 32 * warp->number);
      barrier = warp->next[lane];
    }
    warp->waiting = 0;
  }
  return barrier != 0;
}

static u64 random_below(u64 limit) {
  launch->seed = launch->seed * 6364136223846793005u + 1442695040888963407u;
  return (launch->seed >> 33) % limit;
}

static void set_indices(Lanes *three, int lane, u64 number, const u64 *sides) {
  three[0].u[lane] = number % sides[0];
  three[1].u[lane] = number / sides[0] % sides[1];
  three[2].u[lane] = number / sides[0] / sides[1];
}

static void prepare(Warp *warp) {
  Lanes *registers = warp->registers;
  for (u64 number = 0; number < launch->n_constants; number++)
    EACH registers[launch->constants[2 * number]].u[lane] = launch->constants[2 * number + 1];
  EACH {
    u64 thread = 32 * warp->number + lane;
    set_indices(registers + TID_X, lane, thread, launch->block);
    for (int side = 0; side < 3; side++) {
      registers[NTID_X + side].u[lane] = launch->block[side];
      registers[NCTAID_X + side].u[lane] = launch->grid[side];
    }
    registers[ALWAYS].u[lane] = 1;
    registers[LANEID].u[lane] = lane;
    registers[SHARED_BASE].u[lane] = (u64)shared;
    registers[LOCAL_BASE].u[lane] = (u64)locals + thread * launch->local_bytes;
    registers[PARAMETER_BASE].u[lane] = (u64)launch->parameters;
  }
}

static void run_block(u64 block, Warp *warps, u32 n_warps, u64 n_threads) {
  for (Warp *warp = warps; warp < warps + n_warps; warp++) {
    u64 n_lanes = n_threads - 32 * warp->number;
    warp->live = n_lanes < 32 ? (1u << n_lanes) - 1 : UINT32_MAX;
    EACH warp->next[lane] = launch->entry;
    EACH set_indices(warp->registers + CTAID_X, lane, block, launch->grid);
  }
  u64 before = launch->counts.instructions;
  begin_block();
  do {
    begin_phase();
    u32 first = random_below(n_warps);
    for (u32 turn = 0; turn < n_warps; turn++) {
      Warp *warp = &warps[(first + turn) % n_warps];
      while (warp->live & ~warp->waiting && !launch->fault[0]) advance(warp);
    }
  } while (!launch->fault[0] && pass_barrier(warps, n_warps));
  if (launch->counts.instructions - before > launch->counts.longest_block)
    launch->counts.longest_block = launch->counts.instructions - before;
}

void run(Launch *given) {
  launch = given;
  u64 n_threads = launch->block[0] * launch->block[1] * launch->block[2];
  u64 n_blocks = launch->grid[0] * launch->grid[1] * launch->grid[2];
  u32 n_warps = (n_threads + 31) / 32;
  Warp warps[32] = {0};
  Lanes *registers = aligned_alloc(64, n_warps * launch->n_registers * sizeof(Lanes));
  all_local_bytes = 32 * n_warps * launch->local_bytes;
  locals = aligned_alloc(16, all_local_bytes + 16);
  for (u32 number = 0; number < n_warps; number++) {
    warps[number].number = number;
    warps[number].registers = registers + number * launch->n_registers;
    prepare(&warps[number]);
  }
  begin_checks();
  // Either way round from any block, so that sums in no fixed order differ between runs.
  u64 first = random_below(n_blocks), stride = random_below(2) ? 1 : n_blocks - 1;
  for (u64 turn = 0; turn < n_blocks && !launch->fault[0]; turn++)
    run_block((first + turn * stride) % n_blocks, warps, n_warps, n_threads);
  end_checks();
  free(registers);
  free(locals);
}
