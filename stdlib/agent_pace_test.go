package stdlib_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/starflow-lang/starflow"
	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/internal/stdlib/model"
	"github.com/starflow-lang/starflow/internal/stdlib/model/modeltest"
)

// A limitedServer is a model that admits so many requests, or tokens, in a window.
type limitedServer struct {
	// kind is "sliding", "fixed" or "bucket".
	kind         string
	limit        int
	per, latency time.Duration
	// size is what a request takes of the limit. Above one, the limit is on tokens.
	size       int
	retryAfter time.Duration
	headers    bool
	// noise is the share of requests that are refused for no reason.
	noise float64

	mu       sync.Mutex
	random   *rand.Rand
	began    time.Time
	admitted []time.Time
	level    float64 // of the bucket, when it was last filled
	filled   time.Time
	refused  int
}

// admit decides about a request that arrives now.
func (s *limitedServer) admit() (bool, model.Allowance) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	if s.random == nil {
		s.random = rand.New(rand.NewPCG(1, 2))
		s.began = now
		s.filled = now
		s.level = float64(s.limit)
	}
	size := max(s.size, 1)
	left := s.left(now, size)
	if left.Remaining < size || s.random.Float64() < s.noise {
		s.refused++
		return false, left
	}
	s.admitted = append(s.admitted, now)
	s.level -= float64(size)
	return true, s.left(now, size)
}

func (s *limitedServer) left(now time.Time, size int) model.Allowance {
	left := model.Allowance{Limit: s.limit, Remaining: s.limit, Reset: s.per}
	start := now.Add(1 - s.per)
	switch s.kind {
	case "bucket":
		s.level = min(s.level+float64(s.limit)*float64(now.Sub(s.filled))/float64(s.per), float64(s.limit))
		s.filled = now
		left.Remaining = int(s.level)
		left.Reset = time.Duration((1 - s.level/float64(s.limit)) * float64(s.per))
		return left
	case "fixed":
		start = s.began.Add(now.Sub(s.began).Truncate(s.per))
		left.Reset = start.Add(s.per).Sub(now)
	}
	for i := len(s.admitted) - 1; i >= 0 && !s.admitted[i].Before(start); i-- {
		left.Remaining -= size
	}
	return left
}

func (s *limitedServer) Complete(ctx context.Context, _ *model.Request) (model.Reply, error) {
	var reply model.Reply
	admitted, left := s.admit()
	if s.headers && s.size > 1 {
		reply.TokensLeft = left
	} else if s.headers {
		reply.RequestsLeft = left
	}
	if !admitted {
		time.Sleep(5 * time.Millisecond)
		reply.Fault = model.RateLimited
		reply.Status = 429
		return reply, &engine.Failure{Kind: engine.Transient, Message: "slow down", RetryAfter: s.retryAfter}
	}
	reply.Content = "ok"
	reply.Usage.TotalTokens = s.size
	return reply, engine.WallClock{}.Sleep(ctx, s.latency)
}

// pace runs rows on 100 workers, and returns the share of the server's limit that
// they reached, and the refusals for each row. No row has a retry or time to spare.
func (s *limitedServer) pace(t testing.TB, rows int, stated string, grant starflow.Option) (reached, refusals float64) {
	src := fmt.Sprintf(`ask = task(agent = agent("a", rate_limit = %s), action = "Row {{item}}", max_retries = 0, timeout = %v)
main = workflow(loop(ask, over = range(%d), parallel = True, max_workers = 100))`, stated, s.latency.Seconds()+2, rows)
	prog := compile(t, src, grant)
	defer prog.Close()
	began := time.Now()
	if _, err := prog.Run(t.Context()); err != nil {
		t.Fatal(err)
	}
	ideal := float64(rows*max(s.size, 1)) / float64(s.limit) * float64(s.per)
	return ideal / float64(time.Since(began)), float64(s.refused) / float64(rows)
}

// TestPace runs in virtual time, so its figures do not depend on the machine.
func TestPace(t *testing.T) {
	const quick, slow = 50 * time.Millisecond, 2 * time.Second
	for _, kind := range []string{"sliding", "fixed", "bucket"} {
		for name, c := range map[string]struct {
			server         *limitedServer
			rows           int
			stated         string
			least, refused float64
		}{
			"stated":           {&limitedServer{limit: 40, per: time.Second, latency: quick}, 800, "rate_limit(40, 1)", 0.95, 0},
			"stated by minute": {&limitedServer{limit: 500, per: time.Minute, latency: slow}, 5000, "rate_limit(500)", 0.95, 0},
			"stated tokens": {&limitedServer{limit: 200_000, size: 900, per: time.Minute, latency: slow}, 3000,
				"rate_limit(500, tokens = 200000)", 0.95, 0},
			"learnt":           {&limitedServer{limit: 40, per: time.Second, latency: quick}, 800, "None", 0.85, 0.2},
			"learnt when slow": {&limitedServer{limit: 40, per: time.Second, latency: time.Second}, 800, "None", 0.8, 0.2},
			"learnt by minute": {&limitedServer{limit: 500, per: time.Minute, latency: slow}, 5000, "None", 0.85, 0.2},
			"told to wait": {&limitedServer{limit: 40, per: time.Second, latency: quick, retryAfter: time.Second}, 800,
				"None", 0.85, 0.2},
			"headers": {&limitedServer{limit: 500, per: time.Minute, latency: slow, headers: true}, 5000, "None", 0.85, 0.02},
		} {
			t.Run(kind+" "+name, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					c.server.kind = kind
					reached, refused := c.server.pace(t, c.rows, c.stated, starflow.WithModel(c.server))
					t.Logf("reached %.3f of the limit, with %.3f refusals a row", reached, refused)
					if reached < c.least || refused > c.refused {
						t.Errorf("want at least %v, and at most %v", c.least, c.refused)
					}
				})
			})
		}
	}
}

func TestStrayRefusalsLeaveThePaceAlone(t *testing.T) {
	for noise, least := range map[float64]float64{0.02: 0.9, 0.05: 0.5, 0.1: 0.3, 0.2: 0.1} {
		synctest.Test(t, func(t *testing.T) {
			// The workers could do 100 rows a second.
			server := &limitedServer{kind: "bucket", limit: 100_000, per: time.Second, latency: time.Second, noise: noise}
			reached, _ := server.pace(t, 3000, "None", starflow.WithModel(server))
			t.Log(noise, 1000*reached)
			if 1000*reached < least {
				t.Errorf("with %v refused at random, the pace fell to %v of the workers'", noise, 1000*reached)
			}
		})
	}
}

func TestRefusalsSpendRetriesAfterTenMinutes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := &limitedServer{kind: "fixed", per: time.Second}
		began := time.Now()
		result, err := compile(t, `main = workflow(task(action = "Hi"))`, starflow.WithModel(server)).Run(t.Context())
		took := time.Since(began)
		if !strings.Contains(fmt.Sprint(err), "slow down") || took < 10*time.Minute || took > 12*time.Minute {
			t.Errorf("got %v after %v", err, took)
		}
		if retries := result.Steps()[0].Retries; retries != 3 || server.refused > 100 {
			t.Errorf("got %d retries and %d requests", retries, server.refused)
		}
	})
}

func TestATimeoutStillEndsASlowRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := &limitedServer{kind: "fixed", limit: 9, per: time.Second, latency: time.Hour}
		const src = `main = workflow(task(action = "Hi", timeout = 5, max_retries = 1, rate_limit = rate_limit(1, 100)))`
		began := time.Now()
		_, err := compile(t, src, starflow.WithModel(server)).Run(t.Context())
		if took := time.Since(began); !strings.Contains(fmt.Sprint(err), "timed out after 5s") || took != 106*time.Second {
			t.Errorf("got %v after %v", err, took)
		}
	})
}

// BenchmarkPace runs 800 rows on 100 workers, in real time, against a loopback
// server that admits 40 requests in any second and answers in 50 ms.
func BenchmarkPace(b *testing.B) {
	for name, stated := range map[string]string{"stated": "rate_limit(40, 1)", "learnt": "None"} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				limited := &limitedServer{kind: "sliding", limit: 40, per: time.Second, latency: 50 * time.Millisecond}
				server := modeltest.Start(b, func(modeltest.Request) reply {
					if admitted, _ := limited.admit(); !admitted {
						return reply{Status: 429}
					}
					time.Sleep(limited.latency)
					return reply{Text: "ok"}
				})
				reached, refusals := limited.pace(b, 800, stated, providerAt(server))
				b.ReportMetric(reached, "of-limit")
				b.ReportMetric(refusals, "refusals/row")
			}
		})
	}
}
