package agent

import (
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/internal/stdlib/model"
	"github.com/starflow-lang/starflow/lang/value"
)

// A Budget bounds the tokens and the cost of many requests: once either is spent,
// no request starts. It is safe for concurrent use, and nil bounds nothing.
type Budget struct {
	tokens      meter
	nanodollars meter
	// unpriced is the first model whose reply had no cost, so that the total has none.
	unpriced atomic.Pointer[string]
}

// A Total adds to a sum, and returns that.
type Total func(more int64) (int64, error)

// A meter is a total that may not pass most, unless that is zero.
type meter struct {
	most  int64
	total Total
}

func (m meter) add(more int64) (spent int64, isSpent bool, err error) {
	if m.most <= 0 {
		return 0, false, nil
	}
	spent, err = m.total(more)
	if err != nil {
		return 0, false, fmt.Errorf("keeping the budget: %w", err)
	}
	return spent, spent >= m.most, nil
}

// NewBudget returns nil unless tokens or dollars is above zero.
func NewBudget(tokens int, dollars float64) *Budget {
	if tokens <= 0 && dollars <= 0 {
		return nil
	}
	newTotal := func() Total {
		var sum atomic.Int64
		return func(more int64) (int64, error) { return sum.Add(more), nil }
	}
	return SharedBudget(tokens, dollars, newTotal(), newTotal())
}

// SharedBudget is [NewBudget] for totals, of tokens and of nanodollars, that others add to.
func SharedBudget(tokens int, dollars float64, spentTokens, spentNanodollars Total) *Budget {
	b := &Budget{tokens: meter{int64(tokens), spentTokens}, nanodollars: meter{0, spentNanodollars}}
	if dollars > 0 {
		b.nanodollars.most = max(engine.Nanodollars(dollars), 1)
	}
	return b
}

// BoundsCost reports whether every request needs a price.
func (b *Budget) BoundsCost() bool { return b != nil && b.nanodollars.most > 0 }

// Charge counts what was spent before a budget from [NewBudget] was made.
func (b *Budget) Charge(usage engine.Usage) {
	_ = b.add(usage) // Only a shared total can fail.
}

func (b *Budget) add(usage engine.Usage) error {
	if b == nil {
		return nil
	}
	if _, _, err := b.tokens.add(int64(usage.TotalTokens)); err != nil {
		return err
	}
	dollars, _ := usage.Cost()
	_, _, err := b.nanodollars.add(engine.Nanodollars(dollars))
	return err
}

// spend counts one reply.
func (b *Budget) spend(share engine.ModelUsage) error {
	if share.Unpriced && b.BoundsCost() {
		b.unpriced.CompareAndSwap(nil, &share.Model)
	}
	return b.add(engine.UsageOf(share))
}

// admit returns an error if nothing is left for another request. Its kind is
// Parked if the run can be resumed.
func (b *Budget) admit(resumable bool) error {
	if b == nil {
		return nil
	}
	if name := b.unpriced.Load(); name != nil {
		return halt(fmt.Errorf("the model %s did not count the tokens of a reply, so --max-cost cannot be held: "+
			"go on with --max-cost none", *name))
	}
	tokens, noTokens, err := b.tokens.add(0)
	if err != nil {
		return err
	}
	nanodollars, noMoney, err := b.nanodollars.add(0)
	var spent []string
	if noTokens {
		spent = append(spent, fmt.Sprintf("--max-tokens is %d, and %d are spent", b.tokens.most, tokens))
	}
	if noMoney {
		spent = append(spent, fmt.Sprintf("--max-cost is %s, and %s is spent",
			engine.FormatDollars(float64(b.nanodollars.most)/1e9), engine.FormatDollars(float64(nanodollars)/1e9)))
	}
	if spent == nil {
		return err
	}
	failure := halt(budgetError(engine.BudgetSpent + strings.Join(spent, "; ")))
	if resumable {
		failure.Kind = engine.Parked
	}
	return failure
}

// A budgetError wraps [value.ErrLimit] without its text.
type budgetError string

func (e budgetError) Error() string { return string(e) }
func (budgetError) Unwrap() error   { return value.ErrLimit }

// halt returns a failure that ends the run, and lets the requests that are under way finish.
func halt(err error) *engine.Failure {
	failure := engine.Fail(engine.Exhausted, err)
	failure.Drains = true
	return failure
}

// checkPrice returns an error if the budget needs a price for a server's model, and there is none.
func (s *session) checkPrice(server *server) error {
	if !s.agent.Policy.Budget.BoundsCost() || s.agent.Price != nil || s.offline {
		return nil
	}
	target, err := s.target(server)
	if err != nil || target.Priced {
		return err
	}
	return halt(NoPrice(target))
}

// NoPrice returns the error for a model that a budget of money cannot hold.
func NoPrice(target model.Target) error {
	return fmt.Errorf("--max-cost needs the price of the model %s, which is not known: "+
		"give its agent(…) or embed(…) price = (input, output), in dollars for a million tokens", target.Model)
}
