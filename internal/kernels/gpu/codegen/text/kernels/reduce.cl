// Reductions and normalizations of the LENGTH elements along the REDUCED axes, for LANES channels.
//
//	for k = SLICE; k < LENGTH; k += SLICES: first = fold(first, x[k]); and then over the slices
//	to normalize, likewise: second += (x[k] - first)^2, or exp(x[k] - first)
//	for k = SLICE; k < RESULTS; k += SLICES: epilogue(first, or x[k] rescaled), padding lanes too

enum { TOTAL, MAXIMUM, MINIMUM, SOFTMAX, LOG_SOFTMAX, NORMALIZE };
SHARED float partials[LANES][SLICES > 1 ? THREADS : 1];
const bool needed = SPLIT_TILE < COUNT;
const Index at = TILE_OF(needed ? SPLIT_TILE : 0);
const bool adds = KIND == TOTAL || KIND == NORMALIZE, rescales = KIND >= SOFTMAX;

// The first pass finds the sum or the extreme.
float first[LANES], second[LANES], values[LANES];
FOR(c, LANES) first[c] = adds ? 0 : as_float(KIND == MINIMUM ? 0x7f800000 : 0xff800000), second[c] = 0;
#define FOLD(a, b) (adds ? ADD(a, b) : KIND == MINIMUM ? LEAST(a, b) : GREATEST(a, b))
_Pragma("unroll 4") for (u32 k = SLICE; k < LENGTH; k += SLICES) {
	u32 bits[LANES];
	read_bits(bits, x, plus(at, REDUCED(k)));
	FOR(c, LANES) first[c] = FOLD(first[c], adds ? unscaled(x, bits[c]) : decoded(x, bits[c]));
}
REDUCE_SLICES(FOLD, first, partials);
#undef FOLD
if (adds) FOR(c, LANES) first[c] *= FACTOR;

// The second sums squares or exponentials around it.
if (rescales) {
	for (u32 k = SLICE; k < LENGTH; k += SLICES) {
		load(values, x, plus(at, REDUCED(k)));
		FOR(c, LANES) {
			const float d = values[c] - first[c];
			second[c] += KIND == NORMALIZE ? d * d : exp(d);
		}
	}
	REDUCE_SLICES(ADD, second, partials);
	FOR(c, LANES) second[c] = KIND == NORMALIZE ? 1 / sqrt(second[c] * FACTOR + EPSILON) : KIND == SOFTMAX ? 1 / second[c] : log(second[c]);
}

if (needed) for (u32 k = SLICE; k < RESULTS; k += SLICES) {
	const Index to = plus(at, RESULT(k));
	if (rescales) load(values, x, to);
	FOR(c, LANES) {
		if (!rescales) values[c] = first[c];
		else if (KIND == NORMALIZE) values[c] = (values[c] - first[c]) * second[c];
		else if (KIND == SOFTMAX) values[c] = exp(values[c] - first[c]) * second[c];
		else values[c] = values[c] - first[c] - second[c];
	}
	EPILOGUE(values, to);
}
