//go:build unix && !linux

package process

func (f *family) liveGroups() []int { return f.signalledGroups() }
