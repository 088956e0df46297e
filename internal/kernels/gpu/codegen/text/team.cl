// Threads that share one result. A team is SLICES threads, APART from one another in their group.

#define SLICE (THREAD / APART % SLICES)
#define TEAM (GROUP * (THREADS / SLICES) + (APART == 1 ? THREAD / SLICES : THREAD % APART))

// Leaves every member with what f makes of all their values. All of the group must come here.
#define COMBINE(f, values, partials) do if (SLICES > 1) { \
	FOR(lane_, LANES) partials[lane_][THREAD] = (values)[lane_]; \
	BARRIER; \
	const int leader_ = THREAD - SLICE * APART; \
	FOR(lane_, LANES) (values)[lane_] = partials[lane_][leader_]; \
	for (int member_ = 1; member_ < SLICES; member_++) \
		FOR(lane_, LANES) (values)[lane_] = f((values)[lane_], partials[lane_][leader_ + member_ * APART]); \
	BARRIER; \
} while (0)

#define ADD(a, b) ((a) + (b))
#define LEAST(a, b) op_min(a, b, 0)
#define GREATEST(a, b) op_max(a, b, 0)
