package graph

// An Alias leads from a node of a model's file to the node of the graph that does its work.
type Alias struct {
	// Node is empty if no output needs the work.
	Node string
	Fate Fate
}

// Fate says what the importer made of a node of the file. Each leaves less of it than the one before.
type Fate uint8

const (
	// Translated is for a node that became Node, perhaps with lesser ones around it.
	Translated Fate = iota
	// Merged is for one that needed no node of its own, such as an Identity.
	Merged
	// Folded is for one that became a constant, which Node reads or holds.
	Folded
)
