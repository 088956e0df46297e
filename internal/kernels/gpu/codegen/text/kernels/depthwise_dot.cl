// 3x3 depthwise convolution of bytes, a row of taps to each dot product. At a stride of 1, two
// outputs share a word of pixels: the second shifts its weights instead.
//
//	for i in the input rows of this thread's tile:
//		load row i
//		for column in COLUMNS, c in CHANNELS:
//			pixels = four neighbouring bytes of channel c, transposed into a word
//			for r in ROWS: acc[r][column][c] += dot4(pixels, taps[ky][c])
//	epilogue(acc)

const u32 id = GROUP * THREADS + THREAD;
if (id >= COUNT) return;
const Index at = TILE_OF(id);

u32 taps[3][CHANNELS], remainder[CHANNELS];
#if WORD_PER_ROW
FOR(ky, 3) read_words(taps[ky], anchored(weights, place(0, 0, ky, 0)), flat(at.c));
#else
// Four channels' weights take nine words, with a tap at byte 9 * channel + tap.
FOR(c, CHANNELS) FOR(ky, 3) {
	const int words = ((u32)at.c / 4 + c / 4) * 9, first = c % 4 * 9 + 3 * ky;
	const u32 low = read_int(weights, words + first / 4), high = read_int(weights, words + (first + 2) / 4);
	taps[ky][c] = pick_bytes(low, high, 0x210 + first % 4 * 0x111) & 0xffffff;
}
#endif
load_terms_u32(remainder, remainders, flat(at.c));

u32 acc[ROWS][COLUMNS * CHANNELS];
START_TILE(acc, at);
const View inputs = TILE_INPUTS(x, at);

FOR(i, down.count) {
	u32 row[ROW_INPUTS][CHANNELS / 4];
	FOR(j, ROW_INPUTS) load_packed(row[j], inputs, place(0, at.c, i * down.gap, j * across.gap));
	FOR(column, COLUMNS) FOR(c, CHANNELS) {
		const int shift = across.stride == 1 ? column % 2 : 0, j = column * across.stride - shift;
		const int last = j + 3 < ROW_INPUTS ? j + 3 : j + 2; // which then meets a weight of 0
		const u32 pairs = c % 4 < 2 ? 0x5140 : 0x7362;
		const u32 left = pick_bytes(row[j][c / 4], row[j + 1][c / 4], pairs);
		const u32 right = pick_bytes(row[j + 2][c / 4], row[last][c / 4], pairs);
		const u32 pixels = pick_bytes(left, right, c % 2 == 0 ? 0x5410 : 0x7632);
		FOR(r, ROWS) {
			const int ky = tap_between(down, i, r);
			if (ky < 0) continue;
			u32 *sum = &acc[r][column * CHANNELS + c];
			*sum = dot4(pixels, taps[ky][c] << 8 * shift, *sum);
			if (REMAINDERS) *sum += remainder[c] * dot4(pixels, 0x010101 << 8 * shift, 0);
		}
	}
}
EPILOGUE_OF_TILE(acc, at, at, )
