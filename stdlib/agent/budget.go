package agent

import (
	"fmt"
	"sync/atomic"

	"github.com/starflow-lang/starflow/lang/value"
)

// A Budget bounds the tokens of many requests. It is safe for concurrent use,
// and nil bounds nothing.
type Budget struct {
	most  int64
	spent atomic.Int64
}

// NewBudget returns nil unless tokens is above zero.
func NewBudget(tokens int) *Budget {
	if tokens <= 0 {
		return nil
	}
	return &Budget{most: int64(tokens)}
}

// admit returns an error if nothing is left for another request.
func (b *Budget) admit() error {
	if b == nil || b.spent.Load() < b.most {
		return nil
	}
	return b.exhausted()
}

// spend returns an error if the tokens pass the budget.
func (b *Budget) spend(tokens int) error {
	if b == nil || b.spent.Add(int64(tokens)) <= b.most {
		return nil
	}
	return b.exhausted()
}

func (b *Budget) exhausted() error {
	return fmt.Errorf("token %w: the budget (--max-tokens) is %d, and %d are spent", value.ErrLimit, b.most, b.spent.Load())
}
