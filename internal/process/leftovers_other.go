//go:build !linux && !darwin

package process

// identify returns no text, because this system has no way to look one up later.
func identify(int) (string, error) { return "", nil }

// EndLeftovers has nothing to do on Windows, which ends an unfinished command's
// processes when the one that started it dies. Other systems are not supported.
func EndLeftovers(func(mark string) bool, []string) error { return nil }

// HasLeftovers finds none, for the same reason.
func HasLeftovers(func(mark string) bool, []string) (bool, error) { return false, nil }
