package engine

// A Storage is a place that every process of a cluster reaches. Names are paths
// with slashes. It is safe for concurrent use.
type Storage interface {
	// Create stores data under a new name, all at once and durably. If the name
	// is taken, it changes nothing, and its error wraps [io/fs.ErrExist].
	Create(name string, data []byte) error
	// Read returns what Create stored, or an error that wraps [io/fs.ErrNotExist].
	Read(name string) ([]byte, error)
}
