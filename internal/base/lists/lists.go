// Package lists makes one slice of another, which package slices does not. No result is nil.
package lists

// Of returns f(0) to f(n-1).
func Of[R any](n int, f func(i int) R) []R {
	results := make([]R, n)
	for i := range results {
		results[i] = f(i)
	}
	return results
}

// Count returns 0 to n-1.
func Count(n int) []int { return Of(n, func(i int) int { return i }) }

// Map returns f of each item, in order.
func Map[T, R any](items []T, f func(T) R) []R {
	return Of(len(items), func(i int) R { return f(items[i]) })
}

// Pick returns the item at each index.
func Pick[T any](items []T, indices []int) []T {
	return Map(indices, func(i int) T { return items[i] })
}

// Lookup returns the value of each key.
func Lookup[K comparable, V any](values map[K]V, keys []K) []V {
	return Map(keys, func(key K) V { return values[key] })
}
