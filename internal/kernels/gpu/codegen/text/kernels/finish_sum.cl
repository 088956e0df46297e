// The end of a reduction whose sums another kernel has taken.
//
//	epilogue(values * FACTOR)

FOR(c, LANES) values[c] *= FACTOR;
EPILOGUE(values, at);
