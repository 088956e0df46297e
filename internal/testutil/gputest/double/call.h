// What every entry point of the double does first.

#include <mutex>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

inline std::mutex calling;

inline int setting(const char *variable, int otherwise) { return getenv(variable) ? atoi(getenv(variable)) : otherwise; }

// Logs a call to the file that DOUBLE_LOG names, and reports whether DOUBLE_FAIL asks it to fail.
inline bool sabotaged(const char *function) {
	const char *path = getenv("DOUBLE_LOG"), *victim = getenv("DOUBLE_FAIL");
	const bool fails = victim != nullptr && strcmp(victim, function) == 0;
	if (FILE *log = path != nullptr && !fails ? fopen(path, "a") : nullptr) {
		fprintf(log, "%s\n", function);
		fclose(log);
	}
	return fails;
}

#define ENTER(failure) \
	const std::lock_guard<std::mutex> lock(calling); \
	if (sabotaged(__func__)) return failure

// Enforces one of the documented rules.
#define REQUIRE(rule, code) \
	if (!(rule)) return fprintf(stderr, "%s breaks the rule %s\n", __func__, #rule), code
