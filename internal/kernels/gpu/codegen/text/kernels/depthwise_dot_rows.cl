// 3x3 depthwise convolution of bytes whose pixels lie side by side, a row of taps to each dot product.
// At a stride of 1, two outputs share a word of pixels: the second shifts its weights instead.
//
//	for i in the input rows of this thread's tile:
//		load row i as words: run reads its body, and x a word of halo on either side
//		for column in COLUMNS:
//			pixels = the four bytes from the column's first input on
//			for r in ROWS: acc[r][column] += dot4(pixels, taps[ky])
//	epilogue(acc)

const u32 id = GROUP * THREADS + THREAD;
if (id >= COUNT) return;
const Index at = TILE_OF(id);

u32 taps[3], remainder;
FOR(ky, 3) read_words(taps + ky, anchored(weights, place(0, 0, ky, 0)), flat(at.c));
load_terms_u32(&remainder, remainders, flat(at.c));

u32 acc[ROWS][COLUMNS];
START_TILE(acc, at);
const Index body = place(at.n, 0, tile_input(down, at.h, 0), at.w * across.stride);
const View halo = anchored(x, body), runs = anchored(run, body);
FOR(i, down.count) {
	u32 row[BODY / 4 + 3];
	row[0] = row[BODY / 4 + 1] = row[BODY / 4 + 2] = 0;
	if (across.first < 0) load_packed(row, halo, place(0, at.c, i, -4));
	FOR(j, BODY / run.lanes) load_packed(row + 1 + j * run.lanes / 4, runs, place(0, at.c, i, j * run.lanes));
	if (across.first + across.count > BODY) load_packed(row + 1 + BODY / 4, halo, place(0, at.c, i, BODY));
	FOR(column, COLUMNS) {
		const int shift = across.stride == 1 ? column % 2 : 0, j = 4 + across.first + column * across.stride - shift;
		const u32 pixels = j % 4 == 0 ? row[j / 4] : pick_bytes(row[j / 4], row[j / 4 + 1], 0x3210 + j % 4 * 0x1111);
		FOR(r, ROWS) {
			const int ky = tap_between(down, i, r);
			if (ky < 0) continue;
			acc[r][column] = dot4(pixels, taps[ky] << 8 * shift, acc[r][column]);
			if (REMAINDERS) acc[r][column] += remainder * dot4(pixels, 0x010101 << 8 * shift, 0);
		}
	}
}
EPILOGUE_OF_TILE(acc, at, at, )
