// Bilinear sampling through a 3x3 matrix. The host checks the indices after the run.
//
//	project this thread's pixel
//	for corner in 4, c in LANES: values[c] += weight(corner) * x[corner][c]
//	epilogue(values)

const u32 id = GROUP * THREADS + THREAD;
if (id >= COUNT) return;
const Index at = TILE_OF(id);

Coordinate projected[3];
FOR(i, 3) {
	float m[3];
	load(m, matrices, flat(9 * at.n + 3 * i));
	projected[i] = (Coordinate)m[0] * at.w + ((Coordinate)m[1] * at.h + m[2]);
}
const Coordinate inverse = 1 / projected[2];
const Between rows = between(BORDER, projected[1] * inverse, HEIGHT), columns = between(BORDER, projected[0] * inverse, WIDTH);
const int n = INDEXED ? read_int(indices, at.n) : at.n;

float values[LANES], outside = 0;
FOR(c, LANES) values[c] = 0;
FOR(corner, 4) {
	const Index from = corner_place(rows, columns, corner, n, at.c);
	const float weight = corner_weight(rows, columns, corner);
	float pixel[LANES];
	load(pixel, x, from);
	FOR(c, LANES) values[c] += weight * pixel[c];
	if (from.h < 0 || from.w < 0) outside += weight * BORDER_VALUE;
}
FOR(c, LANES) values[c] += outside;
EPILOGUE(values, at);
