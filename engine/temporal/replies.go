package temporal

import (
	"bytes"
	"encoding/hex"
	"time"

	"github.com/starflow-lang/starflow/engine"
)

// replyCache is the [engine.ReplyCache] in the shared storage. Each key has a
// ledger, whose last entry is the time at which it was kept, a line break, and the reply.
type replyCache struct{ storage engine.Storage }

func (c replyCache) ledger(key string) *ledger {
	return &ledger{storage: c.storage, name: "replies/" + hex.EncodeToString([]byte(key))}
}

func (c replyCache) Reply(key string, age time.Duration) ([]byte, error) {
	_, entry, err := c.ledger(key).last()
	stamp, reply, _ := bytes.Cut(entry, []byte("\n"))
	kept, err := numberIn(stamp, err)
	if err != nil || time.Since(time.Unix(0, kept)) > age {
		return nil, err
	}
	return reply, nil
}

func (c replyCache) KeepReply(key string, reply []byte) error {
	l := c.ledger(key)
	length, _, err := l.last()
	if err != nil {
		return err
	}
	entry := append(number(time.Now().UnixNano()), '\n')
	_, err = l.append(length, append(entry, reply...)) // If another worker was first, its reply is as good.
	return err
}

// requestCounter returns what counts a run's equal requests over all workers.
func requestCounter(storage engine.Storage, run string) func(digest string) (int, error) {
	return func(digest string) (int, error) {
		l := &ledger{storage: storage, name: folder(run) + "/requests/" + hex.EncodeToString([]byte(digest))}
		count, err := l.add(1)
		return int(count), err
	}
}
