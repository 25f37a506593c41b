//go:build !linux

package isolate

import "os"

const descriptorFolder = "/dev/fd"

func executable() (string, error) { return os.Executable() }

// limitInKernel sets no limit: RLIMIT_DATA covers Go's heap only on Linux.
func limitInKernel(uint64) error { return nil }
