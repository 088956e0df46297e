// LANES channels of one pixel of a depthwise convolution, packed into words as they would be stored.
//
//	for each tap, c in LANES: acc[c] += x[tap][c] * weight[tap][c]
//	words = encoded(post-ops(acc))

ACCUMULATOR acc[LANES];
TYPED(load_terms)(acc, bias, at);
const View inputs = TILE_INPUTS(x, at);
FOR(ky, down.taps) FOR(kx, across.taps) {
	ACCUMULATOR input[LANES], tap[LANES];
	TYPED(load_terms)(input, inputs, place(0, at.c, ky * down.gap, kx * across.gap));
	TYPED(load_weights)(tap, anchored(weights, flat(0)), remainders, place(0, at.c, ky, kx));
	FOR(c, LANES) acc[c] = TYPED(mad_terms)(input[c], tap[c], acc[c]);
}
float values[LANES];
u32 bits[LANES];
FOR(c, LANES) values[c] = TYPED(value)(acc[c]);
POST(values, at)
FOR(c, LANES) bits[c] = PADDED && at.c + c >= CHANNELS ? y.fill : encoded(y, values[c]);
pack_words(words, bits, LANES, y.size);
