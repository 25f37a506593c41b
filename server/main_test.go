package server

import (
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/starflow-lang/starflow"
	"github.com/starflow-lang/starflow/engine/journal"
)

const (
	testToken = "a-token-for-the-tests"
	testKey   = "whsec_a2V5IGZvciB0aGUgdGVzdHM="
)

// A site is a server with a folder and a store of its own. Its scripts have two
// functions: note(x) adds to a list, and hold() returns once the test calls letGo.
type site struct {
	*Server
	t      testing.TB
	folder string
	config Config
	letGo  func()

	mu       sync.Mutex
	noted    []string
	notified []object
}

// An object is a reply's JSON.
type object map[string]any

func (o object) text(key string) string {
	text, _ := o[key].(string)
	return text
}

func (o object) list(key string) []object {
	elements, _ := o[key].([]any)
	var objects []object
	for _, element := range elements {
		objects = append(objects, element.(map[string]any))
	}
	return objects
}

// newSite returns a site whose server has not been started.
func newSite(t testing.TB, files map[string]string) *site {
	store, err := journal.Open(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	s := &site{t: t, folder: t.TempDir()}
	for name, text := range files {
		s.write(name, text)
	}
	held := make(chan struct{})
	s.letGo = sync.OnceFunc(func() { close(held) })
	environment := func(name string) (string, bool) { return testKey, name == "HOOK_KEY" }
	s.config = Config{
		Folder:    s.folder,
		Store:     store,
		Token:     testToken,
		LookupEnv: environment,
		Logger:    slog.New(slog.DiscardHandler),
		Notify:    s.notify,
		Options: []starflow.Option{
			starflow.AllowFiles(s.folder),
			starflow.AllowEnv(environment),
			starflow.Func("note", s.note),
			starflow.Func("hold", func(ctx context.Context) error {
				select {
				case <-held:
					return nil
				case <-ctx.Done():
					return ctx.Err()
				}
			}),
		},
	}
	t.Cleanup(func() {
		s.letGo()
		s.shutDown()
		store.Close()
	})
	return s
}

func serve(t testing.TB, files map[string]string) *site { return newSite(t, files).begin(New) }

// begin replaces the site's server by one that build makes.
func (s *site) begin(build func(Config) (*Server, error)) *site {
	s.shutDown()
	var err error
	s.Server, err = build(s.config)
	if err != nil {
		s.t.Fatal(err)
	}
	return s
}

func (s *site) shutDown() {
	if s.Server != nil {
		if err := s.Shutdown(context.Background()); err != nil {
			s.t.Error(err)
		}
	}
}

func (s *site) write(name, text string) {
	if err := os.WriteFile(filepath.Join(s.folder, name), []byte(text), 0o600); err != nil {
		s.t.Fatal(err)
	}
}

func (s *site) note(text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.noted = append(s.noted, text)
}

func (s *site) notes() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return strings.Join(s.noted, " ")
}

func (s *site) notify(_ context.Context, body []byte) error {
	var notification object
	if err := json.Unmarshal(body, &notification); err != nil {
		s.t.Errorf("the notification %s: %v", body, err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.notified = append(s.notified, notification)
	return nil
}

// notifications shuts the server down, and returns all that it has sent.
func (s *site) notifications() []object {
	s.shutDown()
	return s.notified
}

// newRequest takes a line such as "GET /api/runs", and gives it the operator's token.
func newRequest(line, body string) *http.Request {
	method, target, _ := strings.Cut(line, " ")
	r := httptest.NewRequest(method, "http://localhost:7878"+target, strings.NewReader(body))
	r.Header.Set("Authorization", "Bearer "+testToken)
	return r
}

func (s *site) send(r *http.Request) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	s.ServeHTTP(w, r)
	return w
}

// expect sends a request, and returns its reply, which must have this status.
func (s *site) expect(status int, r *http.Request) object {
	s.t.Helper()
	w := s.send(r)
	body, _ := io.ReadAll(w.Body)
	var reply object
	if err := json.Unmarshal(body, &reply); err != nil || w.Code != status {
		s.t.Fatalf("%s %.100s: got %d %.1000s, want %d", r.Method, r.URL, w.Code, body, status)
	}
	return reply
}

func (s *site) call(status int, line, body string) object {
	s.t.Helper()
	return s.expect(status, newRequest(line, body))
}

// start returns the id of a new run.
func (s *site) start(workflow string) string {
	s.t.Helper()
	return s.call(201, "POST /api/runs", `{"workflow": "`+workflow+`"}`).text("run_id")
}

// await returns a run once it has come to rest, which must be with this status.
func (s *site) await(runID, status string) object {
	s.t.Helper()
	run := s.call(200, "GET /api/runs/"+runID+"?wait=30s", "")
	if run.text("status") != status {
		s.t.Fatalf("got %v, want the status %s", run, status)
	}
	return run
}

func (s *site) eventually(what string, holds func() bool) {
	s.t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.t.Fatalf("it never happened that %s", what)
		}
	}
}

func (s *site) addToken(name string, role journal.Role) string {
	text, err := s.config.Store.AddToken(name, role)
	if err != nil {
		s.t.Fatal(err)
	}
	return text
}

func with(r *http.Request, header, value string) *http.Request {
	r.Header.Set(header, value)
	return r
}

func same[T comparable](t testing.TB, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

func holds(t testing.TB, text, part string) {
	t.Helper()
	if !strings.Contains(text, part) {
		t.Errorf("got %q, want %q in it", text, part)
	}
}
