//go:build linux || darwin

package process

import "golang.org/x/sys/unix"

func descriptorLimit() int { return limitOf(unix.RLIMIT_NOFILE) }

func limitOf(resource int) int {
	var limit unix.Rlimit
	if err := unix.Getrlimit(resource, &limit); err != nil {
		return unlimited
	}
	return int(min(limit.Cur, unlimited))
}

// spareProcesses returns how many more processes and threads this one may start.
func spareProcesses() int {
	spare := limitOf(unix.RLIMIT_NPROC)
	// Counting takes a look at every process, which only a low limit is worth.
	if spare < 10_000 {
		spare -= processesInUse()
	}
	return min(spare, spareInControlGroup())
}
