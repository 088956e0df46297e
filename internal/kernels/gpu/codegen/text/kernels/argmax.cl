// The index of the greatest element along the REDUCED axes, once multiplied by SIGN.
// y is the low words of the int64 results, and high the others.
//
//	for k = SLICE; k < LENGTH; k += SLICES: best = max(best, x[k]); and then over the slices
//	for the same k: if x[k] is best or a NaN, note k; and then take the first or the last over the slices
//
// So that any NaN wins, its k is noted less LENGTH, or if the last wins, those of the numbers are.

SHARED float partials[LANES][SLICES > 1 ? THREADS : 1];
const bool needed = SPLIT_TILE < COUNT;
const Index at = TILE_OF(needed ? SPLIT_TILE : 0);

float best[LANES], places[LANES], values[LANES];
FOR(c, LANES) best[c] = as_float(0xff800000), places[c] = LAST_WINS ? -(float)LENGTH : LENGTH - 1;
for (u32 k = SLICE; k < LENGTH; k += SLICES) {
	load(values, x, plus(at, REDUCED(k)));
	FOR(c, LANES) best[c] = fmax(best[c], SIGN * values[c]);
}
REDUCE_SLICES(fmax, best, partials);

#define TIE(a, b) (LAST_WINS ? fmax(a, b) : fmin(a, b))
for (u32 k = SLICE; k < LENGTH; k += SLICES) {
	load(values, x, plus(at, REDUCED(k)));
	const float lowered = (float)k - (float)LENGTH;
	FOR(c, LANES) if (SIGN * values[c] == best[c]) places[c] = TIE(places[c], LAST_WINS ? lowered : (float)k);
	FOR(c, LANES) if (values[c] != values[c]) places[c] = TIE(places[c], LAST_WINS ? (float)k : lowered);
}
REDUCE_SLICES(TIE, places, partials);
#undef TIE

if (needed && SLICE == 0) {
	u32 indices[LANES], zeros[LANES];
	FOR(c, LANES) indices[c] = (u32)(places[c] < 0 ? places[c] + (float)LENGTH : places[c]), zeros[c] = 0;
	write_bits(y, at, indices);
	write_bits(high, at, zeros);
}
