// Split-K: SLICES threads share each tile of results. They lie SLICE_STRIDE apart in their work-group.

#define SLICE (THREAD / SLICE_STRIDE % SLICES)
#define SPLIT_TILE (GROUP * (THREADS / SLICES) + (SLICE_STRIDE == 1 ? THREAD / SLICES : THREAD % SLICE_STRIDE))

// Leaves every slice with what f makes of all their values. All of the work-group must come here.
#define REDUCE_SLICES(f, values, partials) do if (SLICES > 1) { \
	FOR(lane_, LANES) partials[lane_][THREAD] = (values)[lane_]; \
	BARRIER; \
	const int leader_ = THREAD - SLICE * SLICE_STRIDE; \
	FOR(lane_, LANES) (values)[lane_] = partials[lane_][leader_]; \
	for (int slice_ = 1; slice_ < SLICES; slice_++) \
		FOR(lane_, LANES) (values)[lane_] = f((values)[lane_], partials[lane_][leader_ + slice_ * SLICE_STRIDE]); \
	BARRIER; \
} while (0)

#define ADD(a, b) ((a) + (b))
#define LEAST(a, b) op_min(a, b, 0)
#define GREATEST(a, b) op_max(a, b, 0)
