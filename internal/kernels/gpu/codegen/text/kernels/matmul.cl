// The product of two matrices that are known only at run time.
//
//	for k in DEPTH, w in COLUMNS, c in LANES: acc[w][c] += left[w][k] * right[k][c]
//	epilogue(acc)

const u32 id = GROUP * THREADS + THREAD;
if (id >= COUNT) return;
const Index at = TILE_OF(id);

float acc[COLUMNS][LANES];
FOR(w, COLUMNS) FOR(c, LANES) acc[w][c] = 0;
_Pragma("unroll 4") for (int k = 0; k < DEPTH; k++) {
	float a[COLUMNS], b[LANES];
	load(a, left, place(at.n, k, at.h, at.w));
	load(b, right, place(at.n, at.c, at.h, k));
	FOR(w, COLUMNS) FOR(c, LANES) acc[w][c] = mad(a[w], b[c], acc[w][c]);
}
FOR(w, COLUMNS) {
	const Index to = moved(at, W, w);
	EPILOGUE(acc[w], to);
}
