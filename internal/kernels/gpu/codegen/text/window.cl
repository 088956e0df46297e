// How a window moves along one axis.

typedef struct {
	int taps, stride, dilation, pad;
	bool transposed;
	// The tile of outputs at 0 reads count inputs, gap apart, from first on.
	int first, count, gap;
} Slide;

// Returns the input that tap k brings to an output. It lies outside the image if there is none.
INLINE int source(Slide s, int output, int k) {
	if (!s.transposed) return output * s.stride - s.pad + k * s.dilation;
	const int scattered = output + s.pad - k * s.dilation;
	return scattered % s.stride == 0 ? scattered / s.stride : -1;
}

// Returns input i of those that the tile at an output reads.
INLINE int tile_input(Slide s, int output, int i) {
	return (s.transposed ? (int)((u32)output / s.stride) : output * s.stride) + s.first + i * s.gap;
}

// Returns the tap by which a tile's output o reads its input i, or -1.
INLINE int tap_between(Slide s, int i, int o) {
	const int input = s.first + i * s.gap;
	const int reach = s.transposed ? o + s.pad - input * s.stride : input + s.pad - o * s.stride;
	return reach >= 0 && reach % s.dilation == 0 && reach / s.dilation < s.taps ? reach / s.dilation : -1;
}

// Returns the input of a tile that its output o reads by tap k, or -1.
INLINE int input_of_tap(Slide s, int k, int o) {
	if (s.transposed && (o + s.pad - k * s.dilation) % s.stride != 0) return -1;
	return (source(s, o, k) - s.first) / s.gap;
}

// Returns v, anchored at the first input of the tile at an output.
#define TILE_INPUTS(v, at) anchored(v, place((at).n, 0, tile_input(down, (at).h, 0), tile_input(across, (at).w, 0)))
