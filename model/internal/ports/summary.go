package ports

// Contents is what a file holds, as far as that can be told without making a graph of it.
type Contents struct {
	// Opsets is nil for a format that has none.
	Opsets      map[string]int
	Nodes       []Node
	WeightBytes int64
	// Types names each port's element type as the file does, or is nil if those are the ports' own.
	Types map[string]string
}

// Node is one as the file has it.
type Node struct{ Name, Kind string }
