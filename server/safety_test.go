package server

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/starflow-lang/starflow/engine/journal"
)

const waitsForPay = `main = workflow([wait_for("paid")])`

// The lists are written out, so that a change to the table of routes cannot change what is tested.
var (
	openRoutes      = []string{"GET /healthz", "POST /hooks/{name}", "GET /signin", "POST /signin"}
	reviewersWrites = []string{"POST /signout", "POST /api/runs/{id}/answers"}
)

func TestEveryRouteNeedsItsRole(t *testing.T) {
	s := serve(t, map[string]string{"pay.star": waitsForPay})
	runID := s.start("pay")
	s.await(runID, "waiting")
	reviewer := s.addToken("ana", journal.Reviewer)
	revoked := s.addToken("bo", journal.Operator)
	if err := s.store.RevokeToken("bo"); err != nil {
		t.Fatal(err)
	}
	ended, cancel := context.WithCancel(context.Background())
	cancel() // Streams then return at once.
	fill := strings.NewReplacer("{id}", runID, "{name}", "pay", "{$}", "")
	status := func(line, token string) int {
		r := with(newRequest(line, `{"workflow": "pay"}`), "Authorization", "Bearer "+token)
		return s.send(r.WithContext(ended)).Code
	}
	for _, route := range s.routes() {
		line := fill.Replace(route.pattern)
		_, path, _ := strings.Cut(line, " ")
		for _, token := range []string{"", "wrong", revoked} {
			if got := status(line, token); got != 401 && route.pattern != "GET /healthz" {
				t.Errorf("%s with the token %q: got %d, want 401", line, token, got)
			}
		}
		for _, other := range []string{"DELETE " + path, line + "x/y", line + "x/healthz", line + "x/hooks/pay"} {
			if got := status(other, ""); got != 401 {
				t.Errorf("%s with no token: got %d, want 401", other, got)
			}
		}
		if slices.Contains(openRoutes, route.pattern) {
			continue
		}
		isAllowed := strings.HasPrefix(line, "GET ") || slices.Contains(reviewersWrites, route.pattern)
		if got := status(line, reviewer); got == 401 || got >= 500 || (got == 403) == isAllowed {
			t.Errorf("%s with a reviewer's token: got %d", line, got)
		}
	}
	same(t, len(s.call(200, "GET /api/runs", "").list("runs")), 1)
	s.await(runID, "waiting")
	t.Logf("walked %d routes", len(s.routes()))
}

func TestTheDescriptionMatchesTheRoutes(t *testing.T) {
	var described struct {
		Paths map[string]map[string]struct {
			Role string `json:"x-role"`
		}
	}
	if err := json.Unmarshal(description, &described); err != nil {
		t.Fatal(err)
	}
	got := map[string]string{}
	for path, operations := range described.Paths {
		for method, operation := range operations {
			got[strings.ToUpper(method)+" "+path] = operation.Role
		}
	}
	want := map[string]string{}
	roles := map[access]string{operators: "operator", reviewers: "reviewer", anyone: "anyone"}
	for _, route := range serve(t, nil).routes() {
		want[strings.TrimSuffix(route.pattern, "{$}")] = roles[route.access]
	}
	if !maps.Equal(got, want) {
		t.Errorf("openapi.json has %v, and the server %v", got, want)
	}
}

func TestForeignHostsAndOriginsAreRefused(t *testing.T) {
	s := newSite(t, map[string]string{"pay.star": waitsForPay})
	s.config.Hosts = []string{"flows.example"}
	s.begin(New)
	for host, status := range map[string]int{
		"localhost": 200, "127.0.0.1:1": 200, "[::1]:7878": 200, "Flows.Example:443": 200,
		"other.example": 403, "localhost.other.example:7878": 403, "x.flows.example": 403, "": 403,
	} {
		r := newRequest("GET /api/me", "")
		r.Host = host
		s.expect(status, r)
	}
	start := func() *http.Request { return newRequest("POST /api/runs", `{"workflow": "pay"}`) }
	s.expect(403, with(start(), "Origin", "http://localhost:3000"))
	s.expect(403, with(start(), "Sec-Fetch-Site", "same-site"))
	s.expect(201, with(start(), "Origin", "http://localhost:7878"))
	same(t, len(s.call(200, "GET /api/runs", "").list("runs")), 1)
}

func TestNamesAndIDsAreNoPaths(t *testing.T) {
	s := serve(t, map[string]string{"pay.star": waitsForPay, "_draft.star": waitsForPay})
	s.start("pay")
	for _, name := range []string{"../" + filepath.Base(s.folder) + "/pay", "./pay", "pay.star", "_draft"} {
		s.call(404, "POST /api/runs", `{"workflow": "`+name+`"}`)
	}
	for _, id := range []string{"last", "..%2Fruns.db", "0123", strings.Repeat("a", 1000)} {
		s.call(404, "POST /api/runs/"+id+"/cancel", "")
		s.call(404, "GET /api/runs/"+id+"/summary", "")
	}
}

func TestTheLinkSignsABrowserInUnderAPrefix(t *testing.T) {
	s := serve(t, nil)
	token := s.addToken("ana", journal.Reviewer)
	host := httptest.NewServer(http.StripPrefix("/flows", s))
	defer host.Close()
	browser := host.Client()
	browser.Jar, _ = cookiejar.New(nil)
	visit := func(method, path string, status int) string {
		t.Helper()
		r, _ := http.NewRequest(method, host.URL+"/flows"+path, nil)
		reply, err := browser.Do(with(r, "Accept", "text/html"))
		if err != nil {
			t.Fatal(err)
		}
		defer reply.Body.Close()
		same(t, reply.StatusCode, status)
		holds(t, reply.Header.Get("Content-Security-Policy"), "default-src 'none'")
		body, _ := io.ReadAll(reply.Body)
		return string(body)
	}
	holds(t, visit("GET", "/", 401), `<form method="post" action="signin">`)
	holds(t, visit("GET", "/signin?token=wrong", 401), "That token is wrong")
	holds(t, visit("GET", "/signin?token="+token, 200), "<script")
	holds(t, visit("GET", "/api/me", 200), `"name":"ana","role":"reviewer"`)
	visit("POST", "/signout", 200)
	visit("GET", "/api/me", 401)

	byForm := s.send(newRequest("POST /signin", "token="+token))
	same(t, byForm.Code, 303)
	holds(t, byForm.Header().Get("Set-Cookie"), "HttpOnly; SameSite=Lax")
}

func TestTheStoreHoldsNoTokensText(t *testing.T) {
	home := t.TempDir()
	store := journal.New(home)
	defer store.Close()
	token, err := store.AddToken("a-name-to-find", journal.Operator)
	if err != nil {
		t.Fatal(err)
	}
	var stored []byte
	files, _ := filepath.Glob(filepath.Join(home, "runs.db*"))
	for _, file := range files {
		data, _ := os.ReadFile(file)
		stored = append(stored, data...)
	}
	same(t, strings.Contains(string(stored), "a-name-to-find"), true)
	same(t, strings.Contains(string(stored), token[len("sf_"):]), false)
}

func TestWhatIsTooLargeGets413(t *testing.T) {
	s := serve(t, map[string]string{"pay.star": waitsForPay})
	runID := s.start("pay")
	large := strings.Repeat(" ", maxBody+1)
	for _, path := range []string{"/api/runs", "/hooks/pay", "/signin", "/api/runs/" + runID + "/signals/paid",
		"/api/runs/" + runID + "/answers", "/api/runs/" + runID + "/resume"} {
		s.call(413, "POST "+path, large)
		unannounced := newRequest("POST "+path, large)
		unannounced.ContentLength = -1
		s.expect(413, unannounced)
	}
	s.call(413, "POST /api/runs", fmt.Sprintf(`{"workflow": "pay", "id": "%0257d"}`, 1))
	s.call(201, "POST /api/runs", fmt.Sprintf(`{"workflow": "pay", "id": "%0256d"}`, 1))
	s.call(413, fmt.Sprintf("POST /api/runs/%s/signals/%0257d", runID, 1), "")
	s.call(200, "POST /api/runs/"+runID+"/signals/paid", "1"+large[2:])
	same(t, s.await(runID, "completed")["output"], 1.0)
}

func TestAFullQueueGets429AndLosesNothing(t *testing.T) {
	s := newSite(t, map[string]string{
		"slow.star":  `main = workflow([lambda ctx: note("x"), lambda ctx: hold()])`,
		"quick.star": `main = workflow([lambda ctx: 1])`,
	})
	s.config.MaxRunning = 2
	s.config.MaxQueued = 3
	s.begin(New)
	var accepted []string
	for i := range 5 {
		accepted = append(accepted, s.start("slow"))
		s.eventually("it is queued", func() bool { return i < 2 || s.runner.jobOf(accepted[i]) == nil })
	}
	refused := s.send(newRequest("POST /api/runs", `{"workflow": "slow"}`))
	same(t, refused.Code, 429)
	same(t, refused.Header().Get("Retry-After"), "1")
	s.await(s.start("quick"), "completed")
	s.eventually("two have begun", func() bool { return s.notes() == "x x" })

	s.letGo()
	s.begin(New)
	for _, runID := range accepted {
		s.await(runID, "completed")
	}
	same(t, s.notes(), "x x x x x")
}

func TestTooManyStreamsGet429(t *testing.T) {
	s := serve(t, map[string]string{"pay.star": waitsForPay})
	runID := s.start("pay")
	var open sync.WaitGroup
	for range maxStreams {
		open.Go(func() { s.send(newRequest("GET /api/events", "")) })
	}
	s.eventually("all are open", func() bool { return len(s.streams) == maxStreams })
	s.call(429, "GET /api/events", "")
	s.call(429, "GET /api/runs/"+runID+"/changes", "")
	s.call(429, "POST /api/runs?wait=1s", `{"workflow": "pay"}`)
	same(t, len(s.call(200, "GET /api/runs", "").list("runs")), 1)
	s.shutDown()
	open.Wait()
}

func TestTooManyEarlySignalsGet429(t *testing.T) {
	s := serve(t, map[string]string{"pay.star": waitsForPay})
	line := "POST /api/runs/" + s.start("pay") + "/signals/other"
	for range journal.MaxSignals {
		s.call(200, line, "")
	}
	s.call(429, line, "")
}
