// The greatest or the mean of each window. A mean counts the taps within TOP, BOTTOM, LEFT and RIGHT.
//
//	for each tap, c in LANES: values[c] = max(values[c], x[tap][c]), or their sum
//	epilogue(values * scale / count)

const u32 id = GROUP * THREADS + THREAD;
if (id >= COUNT) return;
const Index at = TILE_OF(id);

float values[LANES];
FOR(c, LANES) values[c] = GREATEST_WINS ? as_float(0xff800000) : 0;
int count = 0;
TAP_LOOP for (u32 tap = 0; tap < down.taps * across.taps; tap++) {
	const Index from = place(at.n, at.c, source(down, at.h, tap / across.taps), source(across, at.w, tap % across.taps));
	const bool present = within(from.h, x.limits.h) & within(from.w, x.limits.w);
	u32 bits[LANES];
	read_bits(bits, x, from);
	FOR(c, LANES) {
		const float element = unscaled(x, bits[c]);
		if (!GREATEST_WINS) values[c] += element;
		else if (present) values[c] = x.size == 1 ? fmax(values[c], element) : GREATEST(values[c], element);
	}
	count += from.h >= TOP && from.h < BOTTOM && from.w >= LEFT && from.w < RIGHT;
}
const float factor = (Coordinate)(x.scale == 0 ? 1 : x.scale) / (GREATEST_WINS || count == 0 ? 1 : count);
FOR(c, LANES) values[c] *= factor;
EPILOGUE(values, at);
