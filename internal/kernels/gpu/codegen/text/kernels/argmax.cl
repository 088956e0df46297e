// The index of the greatest element along the REDUCED axes, once multiplied by SIGN.
// y is the low words of the int64 results, and high the others.
//
//	for k = SLICE; k < LENGTH; k += SLICES: best = max(best, x[k]); and then over the slices
//	for the same k: if x[k] == best, note k; and then take the first or the last over the slices

SHARED float partials[LANES][SLICES > 1 ? THREADS : 1];
const bool needed = SPLIT_TILE < COUNT;
const Index at = TILE_OF(needed ? SPLIT_TILE : 0);

float best[LANES], places[LANES], values[LANES];
FOR(c, LANES) best[c] = as_float(0xff800000), places[c] = LAST_WINS ? 0 : LENGTH - 1;
for (u32 k = SLICE; k < LENGTH; k += SLICES) {
	load(values, x, plus(at, REDUCED(k)));
	FOR(c, LANES) best[c] = fmax(best[c], SIGN * values[c]);
}
REDUCE_SLICES(fmax, best, partials);

#define TIE(a, b) (LAST_WINS ? fmax(a, b) : fmin(a, b))
for (u32 k = SLICE; k < LENGTH; k += SLICES) {
	load(values, x, plus(at, REDUCED(k)));
	FOR(c, LANES) if (SIGN * values[c] == best[c]) places[c] = TIE(places[c], (float)k);
}
REDUCE_SLICES(TIE, places, partials);
#undef TIE

if (needed && SLICE == 0) {
	// Nothing beats a NaN that comes first.
	u32 indices[LANES], zeros[LANES];
	load(values, x, at);
	FOR(c, LANES) indices[c] = values[c] != values[c] ? 0 : (u32)places[c], zeros[c] = 0;
	write_bits(y, at, indices);
	write_bits(high, at, zeros);
}
