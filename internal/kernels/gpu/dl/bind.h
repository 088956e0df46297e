// Typed wrappers for the functions of a library that is opened at run time.
//
// Ahead of including this, define FUNCTIONS(CODE, OBJECT, TEXT) to apply one of the three to each
// function's name, parameters and arguments. They say what it returns: an error code, an object
// (its last parameter, left out here, then takes the code), or a string.
// OPTIONAL_FUNCTIONS(CODE) may list more, whose fields are NULL if the library lacks them.

#include <dlfcn.h>
#include <stddef.h>
#include <stdint.h>

// A handle is not a pointer here, because Go may not hold one that points nowhere.
typedef uintptr_t handle;

typedef struct {
	const char *function;
	int code;
	handle object;
} result;

#ifndef OPTIONAL_FUNCTIONS
#define OPTIONAL_FUNCTIONS(CODE)
#endif

#define SPREAD(...) __VA_ARGS__

#define CODE_FIELD(name, parameters, arguments) int (*name) parameters;
#define OBJECT_FIELD(name, parameters, arguments) handle (*name)(SPREAD parameters, int *);
#define TEXT_FIELD(name, parameters, arguments) const char *(*name) parameters;
typedef struct {
	FUNCTIONS(CODE_FIELD, OBJECT_FIELD, TEXT_FIELD)
	OPTIONAL_FUNCTIONS(CODE_FIELD)
} functions;

#define CODE_WRAPPER(name, parameters, arguments) \
	static inline result name(const functions *table, SPREAD parameters) { return (result){#name, table->name arguments, 0}; }
#define OBJECT_WRAPPER(name, parameters, arguments) \
	static inline result name(const functions *table, SPREAD parameters) { \
		result r = {#name, 0, 0}; \
		r.object = table->name(SPREAD arguments, &r.code); \
		return r; \
	}
#define TEXT_WRAPPER(name, parameters, arguments) \
	static inline const char *name(const functions *table, SPREAD parameters) { return table->name arguments; }
FUNCTIONS(CODE_WRAPPER, OBJECT_WRAPPER, TEXT_WRAPPER)
OPTIONAL_FUNCTIONS(CODE_WRAPPER)

// Fills the table, or returns the name of a function that the library lacks.
#define TRY(name, parameters, arguments) *(void **)&table->name = dlsym(library, #name);
#define LOOK_UP(name, parameters, arguments) TRY(name, , ) if (table->name == NULL) return #name;
static inline const char *bind_functions(functions *table, void *library) {
	FUNCTIONS(LOOK_UP, LOOK_UP, LOOK_UP)
	OPTIONAL_FUNCTIONS(TRY)
	return NULL;
}
