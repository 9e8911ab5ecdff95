// Checks each access against its array's bounds, and against every earlier access to its word.
//
// Two accesses race if they come from different threads, are not both reads or both atomic, and no
// barrier lies between them. None ever does between blocks. The verdict does not depend on the order
// in which threads happened to run. Words are four bytes, so two threads that write different bytes
// of one word are reported too.

enum { READ, WRITE, UPDATE };
enum { SEVERAL = 0xFFFF };

typedef struct {
  u32 phase;        // The latest stretch between barriers with such an access, or 0.
  uint16_t thread;  // Which thread made it then, or SEVERAL.
  uint16_t spans_blocks;
} Trace;

typedef struct {
  Trace by_kind[3];
} Word;

static Word shared_words[SHARED_BYTES / 4], **global_words;
static u32 phase, first_phase_of_block;

static void begin_checks(void) {
  phase = 0;
  global_words = calloc(launch->n_extents + 1, sizeof(Word *));
}

static void end_checks(void) {
  for (u64 extent = 0; extent < launch->n_extents; extent++) free(global_words[extent]);
  free(global_words);
}

static void begin_block(void) {
  first_phase_of_block = phase + 1;
  if (launch->is_checked) memset(shared_words, 0, launch->shared_bytes / 4 * sizeof(Word));
}

static void begin_phase(void) { phase++; }

static int is_within(u64 address, const void *start, u64 size) {
  return address - (u64)start < size;
}

static int is_global(u64 address) {
  return !is_within(address, shared, SHARED_BYTES) && !is_within(address, locals, all_local_bytes) &&
         !is_within(address, launch->parameters, launch->parameter_bytes);
}

static Word *word_at(u64 address, int size) {
  if (is_within(address + size - 1, shared, launch->shared_bytes) && address >= (u64)shared)
    return &shared_words[(address - (u64)shared) / 4];
  for (u64 extent = 0; extent < launch->n_extents; extent++) {
    u64 start = launch->extents[2 * extent], end = launch->extents[2 * extent + 1];
    if (address < start || address + size > end) continue;
    if (!global_words[extent]) global_words[extent] = calloc((end - start) / 4 + 2, sizeof(Word));
    return &global_words[extent][address / 4 - start / 4];
  }
  return NULL;
}

static int is_unordered(const Trace *earlier, u32 thread) {
  if (!earlier->phase) return 0;
  if (earlier->spans_blocks || earlier->phase < first_phase_of_block) return 1;
  return earlier->phase == phase && earlier->thread != thread;
}

static void check_access(u64 address, int size, int kind, const Step *step, u32 thread) {
  int is_shared = is_within(address, shared, SHARED_BYTES);
  if (!is_shared && !is_global(address)) return;
  Word *first = word_at(address, size);
  if (!first) return fail("an access out of bounds", step, thread);
  if (address & (size - 1)) return fail("a misaligned access", step, thread);
  for (Word *word = first; word < first + (size + 3) / 4; word++) {
    if (is_shared && kind != WRITE && !word->by_kind[WRITE].phase)
      fail("a read of shared memory that was never written", step, thread);
    for (int other = READ; other <= UPDATE; other++)
      if ((other != kind || kind == WRITE) && is_unordered(&word->by_kind[other], thread))
        fail(is_shared ? "a race in shared memory" : "a race in global memory", step, thread);
    Trace *trace = &word->by_kind[kind];
    trace->spans_blocks |= trace->phase && trace->phase < first_phase_of_block;
    trace->thread = trace->phase == phase && trace->thread != thread ? SEVERAL : thread;
    trace->phase = phase;
  }
}
