package agent

import (
	"fmt"
	"sync/atomic"

	"github.com/starflow-lang/starflow/lang/value"
)

// A Budget bounds the tokens of many requests. It is safe for concurrent use,
// and nil bounds nothing.
type Budget struct {
	most int64
	add  func(tokens int64) (total int64, err error)
}

// NewBudget returns nil unless tokens is above zero.
func NewBudget(tokens int) *Budget {
	if tokens <= 0 {
		return nil
	}
	var spent atomic.Int64
	return SharedBudget(tokens, func(more int64) (int64, error) { return spent.Add(more), nil })
}

// SharedBudget is [NewBudget] for a total that add keeps.
func SharedBudget(tokens int, add func(tokens int64) (total int64, err error)) *Budget {
	if tokens <= 0 {
		return nil
	}
	return &Budget{int64(tokens), add}
}

// Charge counts tokens that were spent before the budget was made.
func (b *Budget) Charge(tokens int) {
	_ = b.spend(tokens) // if they pass it, the next request is refused
}

// admit returns an error if nothing is left for another request.
func (b *Budget) admit() error { return b.charge(0, 1) }

// spend returns an error if the tokens pass the budget.
func (b *Budget) spend(tokens int) error { return b.charge(int64(tokens), 0) }

// charge spends tokens, after which at least left must remain.
func (b *Budget) charge(tokens, left int64) error {
	if b == nil {
		return nil
	}
	spent, err := b.add(tokens)
	if err != nil {
		return fmt.Errorf("counting tokens: %w", err)
	}
	if spent+left > b.most {
		return fmt.Errorf("token %w: the budget (--max-tokens) is %d, and %d are spent", value.ErrLimit, b.most, spent)
	}
	return nil
}
