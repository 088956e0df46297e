// Any convolution. SLICES threads compute LANES channels of one pixel.
//
//	for k = SLICE; k < depth; k += SLICES: acc[:] += input[k] * weight[k][:]
//	sum acc over the slices
//	epilogue(acc)

SHARED ACCUMULATOR partials[LANES][SLICES > 1 ? THREADS : 1];
const bool needed = SPLIT_TILE < COUNT;
const Index at = TILE_OF(needed ? SPLIT_TILE : 0);
const int first_input = (u32)at.c / GROUP_OUTPUTS * GROUP_INPUTS;

ACCUMULATOR acc[LANES];
FOR(c, LANES) acc[c] = 0;
_Pragma("unroll 4") for (u32 k = SLICE; k < GROUP_INPUTS * down.taps * across.taps; k += SLICES) {
	const u32 tap = k / GROUP_INPUTS;
	const int h = source(down, at.h, tap / across.taps), w = source(across, at.w, tap % across.taps);
	ACCUMULATOR input, factors[LANES];
	TYPED(load_terms)(&input, x, place(at.n, first_input + k % GROUP_INPUTS, h, w));
	TYPED(load_weights)(factors, weights, remainders, place(0, at.c, 0, k));
	FOR(c, LANES) acc[c] = TYPED(mad_terms)(input, factors[c], acc[c]);
}
REDUCE_SLICES(ADD, acc, partials);
if (needed && SLICE == 0) EPILOGUE_OF_ACC(acc, at);
