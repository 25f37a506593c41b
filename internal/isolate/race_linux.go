//go:build race

package isolate

// mappedPerByte allows for the race detector's shadow of the heap.
const mappedPerByte = 4
