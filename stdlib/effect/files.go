package effect

// Files is a granted part of the file system.
type Files struct{}
