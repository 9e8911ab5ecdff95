// Steps that touch registers alone. Operands are widened to 64 bits, and the result narrowed again.
// For + - * / and square roots, rounding a double to a float gives the float's own result.

static inline double flushed(double value, const Step *step) {
  return step->flushes && fabs(value) < 0x1p-126 ? copysign(0, value) : value;
}

static inline void extend(Lanes *to, const Lanes *from, int type) {
  int spare = 64 - BITS(type);
  if (KIND(type) == SIGNED) EACH to->s[lane] = (s64)(from->u[lane] << spare) >> spare;
  else EACH to->u[lane] = from->u[lane] << spare >> spare;
}

typedef union {
  u32 u;
  float f;
} Single;

static inline void get(Lanes *to, const Lanes *from, const Step *step) {
  if (step->source_type != 256 * FLOAT + 32) extend(to, from, step->source_type);
  else EACH to->f[lane] = flushed((Single){.u = from->u[lane]}.f, step);
}

static inline void put(Lanes *to, Lanes *from, const Step *step, u32 mask) {
  if (step->result_type != 256 * FLOAT + 32) extend(from, from, step->result_type);
  else EACH from->u[lane] = (Single){.f = flushed(from->f[lane], step)}.u;
  if (mask == UINT32_MAX) *to = *from;
  else EACH to->u[lane] = mask >> lane & 1 ? from->u[lane] : to->u[lane];
}

// A float that is out of range gives the nearest integer there is.
static u64 saturated(double value, int type) {
  int bits = BITS(type) - (KIND(type) == SIGNED);
  double lowest = KIND(type) == SIGNED ? -ldexp(1, bits) : 0;
  if (isnan(value)) return BITS(type) == 64 ? 1ull << 63 : 0;
  if (value >= ldexp(1, bits)) return UINT64_MAX >> (64 - bits);
  return value < 0 ? (u64)(s64)fmax(value, lowest) : (u64)value;
}

static u64 permuted_bytes(u64 eight, u64 choices) {
  u64 four = 0;
  for (int place = 0; place < 4; place++, choices >>= 4) {
    u64 byte = eight >> 8 * (choices & 7) & 255;
    four |= (choices & 8 ? 255 * (byte >> 7) : byte) << 8 * place;
  }
  return four;
}

static u64 reversed_bits(u64 value, int n_bits) {
  u64 reversed = 0;
  for (int bit = 0; bit < n_bits; bit++) reversed = reversed << 1 | (value >> bit & 1);
  return reversed;
}

// The lane that a shuffle reads, plus 32 if that is in range.
static u64 source_lane(int lane, int given, int limits, int mode) {
  enum { UP, DOWN, BUTTERFLY };
  int segment = limits >> 8 & 31, first = lane & segment, limit = first | (limits & 31 & ~segment);
  int source = mode == UP ? lane - given : mode == DOWN ? lane + given
             : mode == BUTTERFLY ? lane ^ given : first | (given & ~segment);
  return (mode == UP ? source >= limit : source <= limit) ? source + 32 : lane;
}

#define CASE(operation, field, value) case operation: EACH out->field[lane] = (value); break
#define ORDER(x, y) ((x) < (y) ? 1 : (x) == (y) ? 2 : (x) > (y) ? 4 : 8)

static inline void on_floats(const Step *step, Lanes *out, const Lanes *in) {
#define A in[0].f[lane]
#define B in[1].f[lane]
#define C in[2].f[lane]
  switch (step->operation) {
    CASE(ADD, f, A + B);
    CASE(SUB, f, A - B);
    CASE(MUL, f, A * B);
    CASE(DIV, f, A / B);
    CASE(FMA, f, BITS(step->source_type) == 32 ? fmaf(A, B, C) : fma(A, B, C));
    CASE(MIN, f, A < B || B != B ? A : B);
    CASE(MAX, f, A > B || B != B ? A : B);
    CASE(NEG, f, -A);
    CASE(ABS, f, fabs(A));
    CASE(COPYSIGN, f, copysign(B, A));
    CASE(SQRT, f, sqrt(A));
    CASE(EX2, f, exp2(A));
    CASE(LG2, f, log2(A));
    CASE(ROUND, f, rint(A));
    CASE(TRUNCATE, f, trunc(A));
    CASE(FLOOR, f, floor(A));
    CASE(CEILING, f, ceil(A));
    CASE(COMPARE, u, (ORDER(A, B) & step->mode) != 0);
    case CONVERT:
      if (KIND(step->result_type) == FLOAT) *out = in[0];
      else EACH out->u[lane] = saturated(A, step->result_type);
      break;
    default: fail("an operation that takes no floats", step, 0);
  }
#undef A
#undef B
#undef C
}

static inline void on_integers(const Step *step, Lanes *out, const Lanes *in, u32 mask) {
#define A in[0].u[lane]
#define B in[1].u[lane]
#define C in[2].u[lane]
#define SA in[0].s[lane]
#define SB in[1].s[lane]
  int is_signed = KIND(step->source_type) == SIGNED, n_bits = BITS(step->source_type);
  u32 ayes = 0;
  switch (step->operation) {
    CASE(MOVE, u, A);
    CASE(ADD, u, A + B);
    CASE(SUB, u, A - B);
    CASE(MUL, u, A * B);
    CASE(MULHI, u, is_signed ? (__int128)SA * SB >> n_bits : (unsigned __int128)A * B >> n_bits);
    CASE(MIN, u, (is_signed ? SA < SB : A < B) ? A : B);
    CASE(MAX, u, (is_signed ? SA > SB : A > B) ? A : B);
    CASE(NEG, u, -A);
    CASE(ABS, u, SA < 0 ? -A : A);
    CASE(AND, u, A & B);
    CASE(OR, u, A | B);
    CASE(XOR, u, A ^ B);
    CASE(SHL, u, (u32)B > 63 ? 0 : A << (u32)B);
    CASE(SHR, u, is_signed ? SA >> ((u32)B > 63 ? 63 : (u32)B) : (u32)B > 63 ? 0 : A >> (u32)B);
    CASE(POPC, u, __builtin_popcountll(A));
    CASE(CLZ, u, A ? __builtin_clzll(A) - (64 - n_bits) : n_bits);
    CASE(BREV, u, reversed_bits(A, n_bits));
    CASE(PRMT, u, permuted_bytes(B << 32 | A, C));
    CASE(SELECT, u, C & 1 ? A : B);
    CASE(COMPARE, u, ((is_signed ? ORDER(SA, SB) : ORDER(A, B)) & step->mode) != 0);
    CASE(FIND_LANE, u, source_lane(lane, A & 31, B, step->mode));
    CASE(SHUFFLE, u, in[0].u[B & 31]);
    case VOTE:
      EACH_OF(mask) ayes |= (u32)A << lane;
      EACH out->u[lane] = step->mode == 0 ? ayes == mask : step->mode == 1 ? ayes != 0 : ayes;
      break;
    case CONVERT:
      if (KIND(step->result_type) != FLOAT) *out = in[0];
      else if (BITS(step->result_type) == 32) EACH out->f[lane] = is_signed ? (float)SA : (float)A;
      else EACH out->f[lane] = is_signed ? (double)SA : (double)A;
      break;
    case DIV:
    case REM:
      EACH_OF(mask) {
        if (!B) fail("an integer division by zero", step, lane);
        u64 quotient = !B ? 0 : !is_signed ? A / B : SB == -1 ? -A : (u64)(SA / SB);
        out->u[lane] = step->operation == DIV ? quotient : A - quotient * B;
      }
      break;
    default: fail("an operation that takes no integers", step, 0);
  }
}

static void compute(const Step *step, Lanes *registers, u32 mask) {
  static const int roundings[] = {FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
  static Lanes in[3] __attribute__((aligned(64))), out __attribute__((aligned(64)));
  get(&in[0], &registers[step->a], step);
  get(&in[1], &registers[step->b], step);
  get(&in[2], &registers[step->c], step);
  if (step->rounding) fesetround(roundings[step->rounding]);
  if (KIND(step->source_type) == FLOAT) on_floats(step, &out, in);
  else on_integers(step, &out, in, mask);
  put(&registers[step->result], &out, step, mask);
  if (step->rounding) fesetround(FE_TONEAREST);
}
