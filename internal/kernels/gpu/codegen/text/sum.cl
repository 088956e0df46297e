// Sums of products. A kernel's SUM is float, or u32 for an int32 that wraps.

#define JOIN_(a, b) a##_##b
#define JOIN(a, b) JOIN_(a, b)
#define TYPED(f) JOIN(f, SUM)

INLINE void load_terms_float(float *terms, View v, Index at) { load(terms, v, at); }

INLINE void load_terms_u32(u32 *terms, View v, Index at) {
	read_bits(terms, v, at);
	FOR(i, v.lanes) terms[i] = centered(v, terms[i]);
}

// A quantized weight is stored as a signed byte, and a residue for its channel that makes up the rest.
INLINE void load_weights_u32(u32 *terms, View weights, View residues, Index at) {
	u32 rest[MAX_LANES];
	load_terms_u32(terms, weights, at);
	load_terms_u32(rest, residues, flat(at.c));
	FOR(i, weights.lanes) terms[i] += rest[i];
}

INLINE void load_weights_float(float *terms, View weights, View residues, Index at) { load(terms, weights, at); }

INLINE float mad_terms_float(float a, float b, float sum) { return mad(a, b, sum); }
INLINE u32 mad_terms_u32(u32 a, u32 b, u32 sum) { return sum + a * b; }

// A cell is the word that one instruction multiplies: a float, or four signed bytes.
INLINE float mad_cells_float(u32 a, u32 b, float sum) { return mad(as_float(a), as_float(b), sum); }
INLINE u32 mad_cells_u32(u32 a, u32 b, u32 sum) { return dot4(a, b, sum); }

INLINE void load_cells(u32 *cells, View v, Index at) {
	if (v.type == F16) {
		read_bits(cells, v, at);
		FOR(i, v.lanes) cells[i] = as_uint(from_half(cells[i]));
		return;
	}
	read_words(cells, v, at);
	if (v.type == U8) FOR(i, v.lanes / 4) cells[i] ^= 0x80808080;
}

INLINE float value_float(float sum) { return sum; }
INLINE float value_u32(u32 sum) { return (int)sum; }

// Adds the view bias to some sums, and takes them through the post-ops.
#define FINISH_SUMS(sums, at) do { \
	SUM biases_[LANES]; \
	float values_[LANES]; \
	TYPED(load_terms)(biases_, bias, at); \
	FOR(sum_, LANES) values_[sum_] = TYPED(value)((sums)[sum_] + biases_[sum_]); \
	FINISH(values_, at); \
} while (0)

INLINE void unpack4(u32 *cells, uint4 four) { cells[0] = four.x, cells[1] = four.y, cells[2] = four.z, cells[3] = four.w; }

INLINE uint4 pack4(const u32 *cells) {
	const uint4 four = {cells[0], cells[1], cells[2], cells[3]};
	return four;
}
