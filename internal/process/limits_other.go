//go:build !linux && !darwin

package process

func descriptorLimit() int { return unlimited }
func spareProcesses() int  { return unlimited }
