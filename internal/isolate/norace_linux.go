//go:build !race

package isolate

const mappedPerByte = 1
