// Any convolution. A team computes LANES channels of one pixel, each member a slice of the depth.

SHARED SUM partials[LANES][SLICES > 1 ? THREADS : 1];
const bool needed = TEAM < COUNT;
const Index at = WALK(needed ? TEAM : 0);
const int first_input = (u32)at.c / GROUP_OUTPUTS * GROUP_INPUTS;

SUM sums[LANES];
FOR(c, LANES) sums[c] = 0;
_Pragma("unroll 4") for (u32 k = SLICE; k < GROUP_INPUTS * down.taps * across.taps; k += SLICES) {
	const u32 tap = k / GROUP_INPUTS;
	const int h = source(down, at.h, tap / across.taps), w = source(across, at.w, tap % across.taps);
	SUM input, factors[LANES];
	TYPED(load_terms)(&input, x, place(at.n, first_input + k % GROUP_INPUTS, h, w));
	TYPED(load_weights)(factors, weights, residues, place(0, at.c, 0, k));
	FOR(c, LANES) sums[c] = TYPED(mad_terms)(input, factors[c], sums[c]);
}
COMBINE(ADD, sums, partials);
if (needed && SLICE == 0) FINISH_SUMS(sums, at);
