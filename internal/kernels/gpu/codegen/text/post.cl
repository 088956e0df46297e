// Post-ops. A kernel's POST is a list of the macros below, and its output is the view y.
// The second argument of a function of one operand is its alpha.

#define POST_OP(f, values, second, beta) FOR(lane_, LANES) (values)[lane_] = f((values)[lane_], second, beta);
#define REVERSED_POST_OP(f, values, first, beta) FOR(lane_, LANES) (values)[lane_] = f(first, (values)[lane_], beta);
#define WITH(operand, at, post_op) { float loaded_[LANES]; load(loaded_, operand, at); post_op }
#define OPERAND loaded_[lane_]

#define EPILOGUE(values, at) do { POST(values, at) store(y, at, values); } while (0)

// The epilogue of elements of the view x, which pass as they are stored if the kernel is RAW.
#define EPILOGUE_OF_BITS(bits, at) do { \
	float values_[LANES]; \
	FOR(bit_, LANES) values_[bit_] = decoded(x, bits[bit_]); \
	if (RAW) write_bits(y, at, bits); else EPILOGUE(values_, at); \
} while (0)

#define FUNCTION(name) INLINE float op_##name(float x, float y, float beta)

// Unlike fmin and fmax, these keep a NaN.
FUNCTION(min) { return min_or_nan(x, y); }
FUNCTION(max) { return max_or_nan(x, y); }
FUNCTION(clip) {
#ifdef HAS_AMPERE_ARITHMETIC
	return beta == as_float(0x7f800000) ? max_or_nan(x, y) : min_or_nan(max_or_nan(x, y), beta);
#else
	const float raised = x < y ? y : x;
	return raised > beta ? beta : raised;
#endif
}

// A clip in fewer instructions, which takes NaN to the low bound.
FUNCTION(saturate) { return fmin(fmax(x, y), beta); }

FUNCTION(add) { return x + y; }
FUNCTION(sub) { return x - y; }
FUNCTION(mul) { return x * y; }
FUNCTION(div) { return x / y; }
FUNCTION(pow) {
	if (fabs(y) != 0.5f) return pow(x, y);
	const float root = x == 0 || x == as_float(0xff800000) ? fabs(x) : sqrt(x); // exact, which pow is not
	return y < 0 ? 1 / root : root;
}
FUNCTION(mask) { return as_uint(y) >> 31 ? y : x; }
FUNCTION(prelu) { return x < 0 ? x * y : x; }

FUNCTION(identity) { return x; }
FUNCTION(leaky_relu) { return op_prelu(x, y, 0); }
FUNCTION(hard_sigmoid) { return op_clip(y * x + beta, 0, 1); }
FUNCTION(hard_swish) { return x * op_hard_sigmoid(x, y == 0 ? 0.16666667f : y, 0.5f); }
FUNCTION(sigmoid) { return 1 / (1 + exp(-x)); }
FUNCTION(silu) { return x * op_sigmoid(y == 0 ? x : y * x, 0, 0); }
FUNCTION(tanh) { return tanh(x); }
FUNCTION(gelu) { return 0.5f * x * erfc(-0.70710678f * x); }
FUNCTION(gelu_tanh) { return x * op_sigmoid(1.59576912f * (x + 0.044715f * x * x * x), 0, 0); }
FUNCTION(elu) { return x < 0 ? y * expm1(x) : x; }
FUNCTION(softplus) { return op_max(x, 0, 0) + log1p(exp(-fabs(x))); }
FUNCTION(mish) { return x * tanh(op_softplus(x, 0, 0)); }
FUNCTION(exp) { return exp(x); }
FUNCTION(log) { return log(x); }
FUNCTION(sqrt) { return sqrt(x); }
FUNCTION(erf) { return erf(x); }
FUNCTION(abs) { return fabs(x); }
FUNCTION(neg) { return -x; }
FUNCTION(floor) { return floor(x); }
FUNCTION(ceil) { return ceil(x); }
FUNCTION(round) { return rint(x); }
