package value

import (
	"math"

	"go.starlark.net/starlark"
)

// These costs estimate the bytes that decoded data takes in memory, together
// with the Go value that a host makes of it.
const (
	valueCost = 48
	tableCost = 640 // a dict, a set or a struct
	entryCost = 64
	// A few bytes can stand for much, so costs are reported as they arise, in batches.
	costBatch = 64 << 10
)

// DecodeWithin is [Decode] for data that names no secret, and it leaves the value mutable.
// Unless spend is nil, it is told how much memory the value takes. An error from spend
// ends the decoding.
func DecodeWithin(data []byte, spend func(bytes int) error) (starlark.Value, error) {
	return (&decoder{data: data, spend: spend}).whole()
}

// charge counts the memory of count things.
func (d *decoder) charge(count, each int) {
	if d.spend == nil {
		return
	}
	d.cost += min(count, math.MaxInt/2/each) * each // the bound prevents an overflow
	if d.cost > costBatch {
		d.reportCost()
	}
}

// reportCost tells spend of the memory that has been counted since the last report.
func (d *decoder) reportCost() {
	if d.spend != nil && d.err == nil {
		if err := d.spend(d.cost); err != nil {
			d.fail(err)
		}
	}
	d.cost = 0
}
