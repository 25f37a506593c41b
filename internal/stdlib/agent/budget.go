package agent

import (
	"fmt"
	"sync/atomic"

	"github.com/starflow-lang/starflow/lang/value"
)

// A Budget bounds the tokens of many requests: once they are spent, no request
// starts. It is safe for concurrent use, and nil bounds nothing.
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
	return &Budget{most: int64(tokens), add: add}
}

// Charge counts tokens that were spent before a budget from [NewBudget] was made.
func (b *Budget) Charge(tokens int) {
	_ = b.spend(tokens) // Only a shared total can fail.
}

func (b *Budget) spend(tokens int) error {
	if b == nil {
		return nil
	}
	if _, err := b.add(int64(tokens)); err != nil {
		return fmt.Errorf("counting tokens: %w", err)
	}
	return nil
}

// admit returns an error if nothing is left for another request.
func (b *Budget) admit() error {
	if b == nil {
		return nil
	}
	spent, err := b.add(0)
	if err != nil {
		return fmt.Errorf("counting tokens: %w", err)
	}
	if spent >= b.most {
		return fmt.Errorf("token %w: the budget (--max-tokens) is %d, and %d are spent", value.ErrLimit, b.most, spent)
	}
	return nil
}
