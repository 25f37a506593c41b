package temporal

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/starflow-lang/starflow/engine"
)

// A ledger is a list in the shared storage that all workers append to. Creating
// an entry's name fails for all but one, which orders them with no lock.
type ledger struct {
	storage engine.Storage
	name    string
	known   atomic.Int64 // a length that it has had
}

func (l *ledger) entry(at int64) string { return l.name + "/" + strconv.FormatInt(at, 10) }

// read returns nil if there is no such entry.
func (l *ledger) read(at int64) ([]byte, error) {
	if at < 0 {
		return nil, nil
	}
	data, err := l.storage.Read(l.entry(at))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return data, err
}

// last returns the ledger's length, and its last entry or nil. It searches on
// from the length that it last saw, with strides that double and then halve.
func (l *ledger) last() (length int64, entry []byte, err error) {
	length = l.known.Load()
	entry, err = l.read(length - 1)
	if err != nil {
		return 0, nil, err
	}
	if entry == nil {
		length = 0 // The ledger has been deleted.
	}
	for stride := int64(1); stride > 0; {
		later, err := l.read(length + stride - 1)
		if err != nil {
			return 0, nil, err
		}
		if later == nil {
			stride /= 2
			continue
		}
		length += stride
		entry = later
		stride *= 2
	}
	l.known.Store(length)
	return length, entry, nil
}

// append adds an entry if the ledger still has that length.
func (l *ledger) append(length int64, entry []byte) (added bool, err error) {
	err = l.storage.Create(l.entry(length), entry)
	if errors.Is(err, fs.ErrExist) {
		return false, nil
	}
	return err == nil, err
}

func number(n int64) []byte { return strconv.AppendInt(nil, n, 10) }

// numberIn reads an entry that may be nil.
func numberIn(entry []byte, err error) (int64, error) {
	if entry == nil || err != nil {
		return 0, err
	}
	return strconv.ParseInt(string(entry), 10, 64)
}

// add keeps a running total, and returns it.
func (l *ledger) add(more int64) (int64, error) {
	for {
		length, entry, err := l.last()
		total, err := numberIn(entry, err)
		if more == 0 || err != nil {
			return total, err
		}
		added, err := l.append(length, number(total+more))
		if added || err != nil {
			return total + more, err
		}
	}
}

// A pacer holds a rate limit across workers. Its ledger has the time at which
// each call began, and beside that, if the call was quick, when it ended.
type pacer struct {
	limit  *engine.RateLimit
	begun  ledger
	ended  ledger
	asking chan struct{} // one of this worker's calls waits at a time
}

func newPacer(limit *engine.RateLimit, storage engine.Storage, name string) *pacer {
	return &pacer{
		limit:  limit,
		begun:  ledger{storage: storage, name: name},
		ended:  ledger{storage: storage, name: name + "/ended"},
		asking: make(chan struct{}, 1),
	}
}

// wait is an [engine.RateLimit]'s Shared.
func (p *pacer) wait(ctx context.Context) (done func(), err error) {
	if !wallClock.Acquire(ctx, p.asking) {
		return nil, ctx.Err()
	}
	defer func() { <-p.asking }()
	for {
		done, wait, err := p.tryToBegin()
		if err != nil {
			return nil, fmt.Errorf("rate_limit: %w", err)
		}
		if done != nil {
			return done, nil
		}
		if err := wallClock.Sleep(ctx, wait); err != nil {
			return nil, err
		}
	}
}

// tryToBegin takes a place for a call, or says how long to wait before trying again.
func (p *pacer) tryToBegin() (done func(), wait time.Duration, err error) {
	length, _, err := p.begun.last()
	if err != nil {
		return nil, 0, err
	}
	wait, err = p.untilFree(length - int64(p.limit.Count))
	if err != nil || wait > 0 {
		return nil, wait, err
	}
	now := time.Now()
	added, err := p.begun.append(length, number(now.UnixNano()))
	if !added {
		return nil, 0, err
	}
	return func() { p.end(length, now) }, 0, nil
}

// untilFree returns how long to wait before asking again about a call's place.
func (p *pacer) untilFree(call int64) (time.Duration, error) {
	begun, err := numberIn(p.begun.read(call))
	if wait := time.Until(time.Unix(0, begun).Add(p.limit.Per)); wait > 0 || err != nil {
		return wait, err
	}
	seen, err := numberIn(p.ended.read(call))
	if seen == 0 {
		seen = begun + int64(p.limit.Margin())
	}
	return time.Until(time.Unix(0, seen).Add(p.limit.Per)), err
}

func (p *pacer) end(call int64, begun time.Time) {
	if time.Since(begun) < p.limit.Margin() {
		// If this fails, the place is only held longer.
		_, _ = p.ended.append(call, number(time.Now().UnixNano()))
	}
}
