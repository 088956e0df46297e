package lower

import "github.com/layoutopt/layoutopt/graph"

// Storage says which of an operator's float32 tensors its CPU kernels can take in bfloat16.
type Storage uint8

// The rules of storage.
const (
	// Float32Only takes none.
	Float32Only Storage = iota
	// AllAlike takes all or none.
	AllAlike
	// EachOwn converts each tensor as it reads or writes it.
	EachOwn
)

// StorageOf returns op's rule.
func StorageOf(op graph.Op) Storage { return ruleOf(op).storage }
