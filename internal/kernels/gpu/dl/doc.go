// Package dl opens shared libraries at run time, so that building needs none of them.
// bind.h makes typed wrappers for a library's functions. Both need cgo and Unix.
package dl
