package schema

import (
	"slices"

	"github.com/layoutopt/layoutopt/internal/base/suggest"
)

// record is a mapping while it is read. The keys that were asked for are the known ones,
// so the reader of an operator is also the list of its keys.
type record struct {
	*item
	asked []string
	// missing is the first key that was required and absent.
	missing string
}

func (it *item) record() *record {
	it.want(mapping, "a mapping of keys to values")
	return &record{item: it, asked: make([]string, 0, 4)}
}

// peek returns the value of a key, or nil if it is absent or null.
func (r *record) peek(key string) *item {
	for i, k := range r.keys {
		if k.text == key && r.values[i].kind != null {
			return r.values[i]
		}
	}
	return nil
}

// take is peek that also makes the key known. Only the first to ask gets the value.
func (r *record) take(key string) *item {
	if slices.Contains(r.asked, key) {
		return nil
	}
	r.asked = append(r.asked, key)
	return r.peek(key)
}

// read passes the value of a key, if there is one, to use. A fault in it names the key.
func (r *record) read(key string, use func(*item)) bool {
	it := r.take(key)
	if it != nil {
		it.within(prefix("%s", key), func() { use(it) })
	}
	return it != nil
}

// require notes a key that must be given. The fault waits for finish, where a misspelling would explain it.
func (r *record) require(key string) {
	if r.missing == "" && r.peek(key) == nil {
		r.missing = key
	}
}

// finish refuses a key that nothing asked for, and then one that is missing.
func (r *record) finish() {
	for _, key := range r.keys {
		if !slices.Contains(r.asked, key.text) {
			key.fail("%w", suggest.Unknown("key", key.text, r.asked))
		}
	}
	if r.missing != "" {
		r.fail("key %q is missing", r.missing)
	}
}

// refuseMisspelled is for a key without which the others cannot be told: if it is absent, it refuses one that is nearly it.
func (r *record) refuseMisspelled(key string) {
	if r.peek(key) != nil {
		return
	}
	for _, given := range r.keys {
		_, distance := suggest.Nearest(given.text, []string{key})
		if distance > 0 && distance <= min(len(key)/2, 2) {
			given.fail("unknown key %q: did you mean %q?", given.text, key)
		}
	}
}
