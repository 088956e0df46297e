// Accumulating products. A kernel's ACCUMULATOR is float, or u32 for an int32 that wraps.

#define JOIN_(a, b) a##_##b
#define JOIN(a, b) JOIN_(a, b)
#define TYPED(f) JOIN(f, ACCUMULATOR)

INLINE void load_terms_float(float *terms, View v, Index at) { load(terms, v, at); }

INLINE void load_terms_u32(u32 *terms, View v, Index at) {
	read_bits(terms, v, at);
	FOR(i, v.lanes) terms[i] = centered(v, terms[i]);
}

// A quantized weight is stored as a signed byte, and a remainder for its channel that makes up the remainder.
INLINE void load_weights_u32(u32 *terms, View weights, View remainders, Index at) {
	u32 remainder[MAX_LANES];
	load_terms_u32(terms, weights, at);
	load_terms_u32(remainder, remainders, flat(at.c));
	FOR(i, weights.lanes) terms[i] += remainder[i];
}

INLINE void load_weights_float(float *terms, View weights, View remainders, Index at) { load(terms, weights, at); }

INLINE float mad_terms_float(float a, float b, float sum) { return mad(a, b, sum); }
INLINE u32 mad_terms_u32(u32 a, u32 b, u32 sum) { return sum + a * b; }

// A packed word is what one instruction multiplies: a float, or four signed bytes.
INLINE float mad_packed_float(u32 a, u32 b, float sum) { return mad(as_float(a), as_float(b), sum); }
INLINE u32 mad_packed_u32(u32 a, u32 b, u32 sum) { return dot4(a, b, sum); }

// Turns the lanes of a view, as they are stored, into packed words.
INLINE void to_packed(u32 *words, View v, const u32 *stored) {
	if (v.type == F16) FOR(i, v.lanes) words[i] = as_uint(from_half(stored[i / 2] >> i % 2 * 16));
	else FOR(i, v.lanes * v.size / 4) words[i] = v.type == U8 ? stored[i] ^ 0x80808080 : stored[i];
}

INLINE void load_packed(u32 *words, View v, Index at) {
	u32 stored[MAX_LANES];
	read_words(stored, v, at);
	to_packed(words, v, stored);
}

INLINE float value_float(float sum) { return sum; }
INLINE float value_u32(u32 sum) { return (int)sum; }

// Adds the view bias to some accumulators, and takes them through the post-ops.
#define POST_OF_ACC(values, acc, at) do { \
	ACCUMULATOR biases_[LANES]; \
	TYPED(load_terms)(biases_, bias, at); \
	FOR(sum_, LANES) (values)[sum_] = TYPED(value)((acc)[sum_] + biases_[sum_]); \
	POST(values, at) \
} while (0)

#define EPILOGUE_OF_ACC(acc, at) do { \
	float values_[LANES]; \
	POST_OF_ACC(values_, acc, at); \
	store(y, at, values_); \
} while (0)

INLINE void unpack4(u32 *words, uint4 four) { words[0] = four.x, words[1] = four.y, words[2] = four.z, words[3] = four.w; }

INLINE uint4 pack4(const u32 *words) {
	const uint4 four = {words[0], words[1], words[2], words[3]};
	return four;
}

// A depthwise tile has ROWS of COLUMNS * CHANNELS accumulators, which start from the bias.
#define START_TILE(acc, at) do { \
	ACCUMULATOR biases_[LANES]; \
	TYPED(load_terms)(biases_, bias, at); \
	FOR(row_, ROWS) FOR(i_, COLUMNS * CHANNELS) acc[row_][i_] = biases_[i_ % LANES]; \
} while (0)

// Its post-ops find their operands from at on, and it is stored in y from to on. A statement may follow each store.
#define EPILOGUE_OF_TILE(acc, at, to, statement) FOR(row_, ROWS) FOR(part_, COLUMNS * CHANNELS / LANES) { \
	const Index operands_ = plus(at, place(0, 0, row_, part_)); \
	float values_[LANES]; \
	FOR(sum_, LANES) values_[sum_] = TYPED(value)(acc[row_][part_ * LANES + sum_]); \
	POST(values_, operands_) \
	store(anchored(y, to), place(0, (to).c, row_, part_), values_); \
	statement \
}
