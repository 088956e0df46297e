// Bilinear resizing. For each output row and then each column, spans says where it reads.
//
//	for corner in 4, c in LANES: values[c] += weight(corner) * x[corner][c]
//	epilogue(values)

const u32 id = GROUP * THREADS + THREAD;
if (id >= COUNT) return;
const Index at = TILE_OF(id);

u32 row[4], column[4];
read_words(row, spans, flat(4 * at.h));
read_words(column, spans, flat(4 * (HEIGHT + at.w)));
const Between rows = {(int)row[0], (int)row[1], as_float(row[2])};
const Between columns = {(int)column[0], (int)column[1], as_float(column[2])};

float values[LANES];
FOR(c, LANES) values[c] = 0;
FOR(corner, 4) {
	// A corner that takes no part must not iteration an infinity into NaN.
	const bool used = (corner / 2 == 0 || rows.fraction != 0) && (corner % 2 == 0 || columns.fraction != 0);
	float pixel[LANES];
	load(pixel, x, corner_place(rows, columns, corner, at.n, at.c));
	FOR(c, LANES) values[c] += used ? corner_weight(rows, columns, corner) * pixel[c] : 0;
}
EPILOGUE(values, at);
