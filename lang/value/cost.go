package value

import (
	"math"

	"go.starlark.net/starlark"
)

// About what decoded data takes in memory, with the Go value that a host makes of it.
const (
	valueCost = 48
	tableCost = 640 // a dict, a set or a struct
	entryCost = 64
	// A few bytes can stand for much, so costs are reported as they arise, in batches.
	costBatch = 64 << 10
)

// DecodeWithin is [Decode] for data that names no secret, and leaves it mutable.
// spend, unless it is nil, is told the memory that the value takes, and its error
// ends the decoding.
func DecodeWithin(data []byte, spend func(bytes int) error) (starlark.Value, error) {
	return (&decoder{data: data, spend: spend}).whole()
}

// charge counts the memory of count things.
func (d *decoder) charge(count, each int) {
	if d.spend != nil {
		d.cost += min(count, math.MaxInt/2/each) * each
		if d.cost > costBatch {
			d.settle()
		}
	}
}

func (d *decoder) settle() {
	if d.spend != nil && d.err == nil {
		if err := d.spend(d.cost); err != nil {
			d.fail(err)
		}
	}
	d.cost = 0
}
