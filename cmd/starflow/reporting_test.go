package main

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	otlp "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/starflow-lang/starflow/internal/stdlib/model/modeltest"
)

// runScript returns the command that runs src in a folder of its own.
func runScript(t testing.TB, src string, flags ...string) *exec.Cmd {
	folder := t.TempDir()
	if err := os.WriteFile(filepath.Join(folder, "flow.star"), []byte(src), 0o600); err != nil {
		t.Fatal(err)
	}
	return starflowIn(folder, append([]string{"run", "flow.star"}, flags...)...)
}

// expectRun checks a command's exit code, and that all its output matches pattern.
func expectRun(t *testing.T, command *exec.Cmd, code int, pattern string, environment ...string) {
	t.Helper()
	command.Env = append(command.Env, environment...)
	output, _ := command.CombinedOutput()
	if got := command.ProcessState.ExitCode(); got != code || !regexp.MustCompile(pattern).Match(output) {
		t.Fatalf("exit code %d, want %d and %s in:\n%s", got, code, pattern, output)
	}
}

type delivery struct {
	*http.Request
	body []byte
}

// receiver answers with statuses in turn, and then with 200.
func receiver(t *testing.T, statuses ...int) (server *httptest.Server, got func() []delivery) {
	var mu sync.Mutex
	var all []delivery
	server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		mu.Lock()
		defer mu.Unlock()
		all = append(all, delivery{r, body})
		if len(all) <= len(statuses) {
			w.WriteHeader(statuses[len(all)-1])
		}
	}))
	t.Cleanup(server.Close)
	return server, func() []delivery {
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(all)
	}
}

func TestWebhook(t *testing.T) {
	t.Parallel()
	const src = `
print("loaded")
main = workflow([task(run = "echo $KEY; exit 1", env = {"KEY": secret("KEY")}, on_error = "continue"), task(run = "echo $KEY", env = {"KEY": secret("KEY")})])`
	server, got := receiver(t, http.StatusServiceUnavailable, http.StatusOK, http.StatusNotFound)
	hook := "--webhook=" + server.URL + "/hook/private-path"
	allow := "--allow-host=" + server.Listener.Addr().String()

	expectRun(t, runScript(t, src, hook), 2, `\Aerror: --webhook: .*--allow-host 127.0.0.1:\d+\n\z`)
	for _, address := range []string{"", "hooks/run", "file:///tmp/x"} {
		expectRun(t, runScript(t, src, "--webhook="+address), 2, `\Aerror: --webhook: .* is not a URL.*\n\z`)
	}

	expectRun(t, runScript(t, src, hook, allow), 1, `failed: .*\n\z`, "KEY=made-up-key")
	posts := got()
	if len(posts) != 2 {
		t.Fatalf("got %d requests, want one that failed and its retry", len(posts))
	}
	var result struct{ Status, Output string }
	if err := json.Unmarshal(posts[1].body, &result); err != nil || result.Status != "failed" || result.Output != "***" ||
		posts[1].Method != http.MethodPost || posts[1].Header.Get("Content-Type") != "application/json" || bytes.Contains(posts[1].body, []byte("made-up-key")) {
		t.Errorf("got %s %v %s (%v)", posts[1].Method, posts[1].Header, posts[1].body, err)
	}

	// A webhook that fails changes no exit code, and each run that a script starts is posted.
	expectRun(t, runScript(t, `[workflow([lambda ctx: ctx.input]).start(word) for word in ("first", "second")]`, hook, allow, "-q"), 0,
		`\Awarn: the webhook did not get the result of run \w+: POST http://127.0.0.1:\d+: HTTP 404 Not Found\n\z`)
	posts = got()[2:]
	if len(posts) != 2 || !bytes.Contains(posts[0].body, []byte("first")) || !bytes.Contains(posts[1].body, []byte("second")) {
		t.Errorf("got %d requests, want the two results in order", len(posts))
	}
}

func TestAWebhookNamesTheWorkflowAndItsQuestions(t *testing.T) {
	t.Parallel()
	const src = `main = workflow([lambda ctx: secret("KEY"), parallel([ask("With {{previous_output}}?", schema = {"type": "string"}), wait_for("paid")])], name = "order")`
	server, got := receiver(t)
	command := runScript(t, src, "--webhook="+server.URL, "--allow-host="+server.Listener.Addr().String())
	expectRun(t, command, 3, `waiting: `, "KEY=made-up-key")
	const want = `,"workflow":"order","waiting":[` +
		`{"path":"parallel/ask","kind":"ask","message":"With ***?","schema":{"type":"string"}},` +
		`{"path":"parallel/wait_for","kind":"signal","message":"the signal paid","names":["paid"]}]}`
	if body := got()[0].body; !json.Valid(body) || !bytes.HasSuffix(body, []byte(want)) {
		t.Errorf("got %s", body)
	}
}

// spansIn decodes an export with the protocol's own generated code.
func spansIn(t *testing.T, d delivery) []*otlp.Span {
	var data otlp.TracesData
	body := d.body
	unmarshal := proto.Unmarshal
	if d.Header.Get("Content-Encoding") == "gzip" {
		reader, err := gzip.NewReader(bytes.NewReader(body))
		if err != nil {
			t.Fatal(err)
		}
		body, _ = io.ReadAll(reader)
	}
	if d.Header.Get("Content-Type") == "application/json" {
		// OTLP spells ids in hex, where the usual JSON of protobuf has base64.
		unmarshal, body = protojson.Unmarshal, regexp.MustCompile(`Id":"\w+`).ReplaceAllFunc(body, func(field []byte) []byte {
			id, _ := hex.DecodeString(string(field[5:]))
			return []byte(`Id":"` + base64.StdEncoding.EncodeToString(id))
		})
	}
	if err := unmarshal(body, &data); err != nil {
		t.Fatal(err)
	}
	if service := data.ResourceSpans[0].Resource.Attributes[0]; service.Key != "service.name" || service.Value.GetStringValue() != "starflow" {
		t.Errorf("the resource starts with %v", service)
	}
	return data.ResourceSpans[0].ScopeSpans[0].Spans
}

func TestTraceExport(t *testing.T) {
	t.Parallel()
	const src = `main = workflow([
    task(agent = agent("writer", model = "small", temperature = 0.5), action = "Say hi", name = "write"),
    task(lambda ctx: fail("broken"), name = "check", max_retries = 1, retry_delay = 0),
], name = "greet")`
	const traceID, parentID = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"
	for protocol, compression := range map[string]string{"": "", "http/protobuf": "gzip", "http/json": "none"} {
		models := modeltest.Start(t, modeltest.Script(modeltest.Reply{Text: "hi"}))
		server, got := receiver(t, http.StatusServiceUnavailable)
		expectRun(t, runScript(t, src), 1, `failed: halted at check.*\nTo go on: .*\n\z`, "OPENAI_BASE_URL="+models.URL,
			"OTEL_EXPORTER_OTLP_ENDPOINT="+server.URL+"/api/otel/", "OTEL_EXPORTER_OTLP_HEADERS=Authorization=Basic%20a+b==, x-version=4",
			"OTEL_EXPORTER_OTLP_PROTOCOL="+protocol, "OTEL_EXPORTER_OTLP_COMPRESSION="+compression, "TRACEPARENT=00-"+traceID+"-"+parentID+"-01")
		var spans []*otlp.Span
		for _, export := range got()[1:] {
			if export.URL.Path != "/api/otel/v1/traces" || export.Header.Get("Authorization") != "Basic a+b==" || export.Header.Get("X-Version") != "4" {
				t.Errorf("got %s with %v", export.URL, export.Header)
			}
			spans = append(spans, spansIn(t, export)...)
		}
		if len(spans) != 4 {
			t.Fatalf("%q: got %v", protocol, spans)
		}
		chat, write, check, run := spans[0], spans[1], spans[2], spans[3]
		attributes := ""
		for _, a := range chat.Attributes {
			text, _ := protojson.Marshal(a.Value)
			attributes += a.Key + strings.ReplaceAll(string(text), " ", "") + "\n"
		}
		if want := `gen_ai.operation.name{"stringValue":"chat"}
gen_ai.request.model{"stringValue":"small"}
gen_ai.provider.name{"stringValue":"openai"}
gen_ai.request.temperature{"doubleValue":0.5}
gen_ai.response.finish_reasons{"arrayValue":{"values":[{"stringValue":"stop"}]}}
gen_ai.usage.input_tokens{"intValue":"7"}
gen_ai.usage.output_tokens{"intValue":"3"}
`; attributes != want {
			t.Errorf("%q: the model call has\n%swant\n%s", protocol, attributes, want)
		}
		if chat.Name != "chat small" || chat.Kind != otlp.Span_SPAN_KIND_CLIENT || !bytes.Equal(chat.ParentSpanId, write.SpanId) ||
			hex.EncodeToString(chat.TraceId) != traceID || hex.EncodeToString(run.ParentSpanId) != parentID ||
			run.StartTimeUnixNano == 0 || run.EndTimeUnixNano < run.StartTimeUnixNano ||
			check.Status.GetCode() != otlp.Status_STATUS_CODE_ERROR || check.Status.GetMessage() != "broken" || len(check.Events) != 1 {
			t.Errorf("%q: got %v", protocol, spans)
		}
	}
}

func TestTraceSettings(t *testing.T) {
	t.Parallel()
	const src = `main = workflow([loop(lambda ctx: None, over = range(3000)), lambda ctx: "ok"])`
	server, got := receiver(t)
	endpoint := "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=" + server.URL + "/exact"
	for setting, pattern := range map[string]string{
		"OTEL_SDK_DISABLED=TRUE":                     ``,
		"OTEL_TRACES_EXPORTER=none":                  ``,
		"OTEL_TRACES_SAMPLER=always_off":             ``,
		"OTEL_EXPORTER_OTLP_PROTOCOL=grpc":           `warn: no traces are sent: OTEL_EXPORTER_OTLP_PROTOCOL: "grpc" is not supported: use http/protobuf.*\n`,
		"OTEL_EXPORTER_OTLP_HEADERS=Bearer xyz":      `warn: no traces are sent: OTEL_EXPORTER_OTLP_HEADERS: entry 1 is not name=value[^z]*\n`,
		"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=a:4318":  `warn: .*TRACES_ENDPOINT: want a URL.*\n`,
		"OTEL_EXPORTER_OTLP_CERTIFICATE=missing.pem": `warn: .*missing.pem.*\n`,
	} {
		expectRun(t, runScript(t, src, "-q"), 0, `\A`+pattern+`ok\n\z`, endpoint, setting)
	}
	if len(got()) > 0 {
		t.Fatal("spans were sent")
	}

	expectRun(t, runScript(t, src, "-q"), 0, `\Aok\n\z`, endpoint)
	spans := 0
	for _, export := range got() {
		spans += len(spansIn(t, export))
		if export.URL.Path != "/exact" {
			t.Errorf("posted to %s", export.URL)
		}
	}
	if spans != 3003 {
		t.Errorf("got %d spans, want 3003", spans)
	}

	refusing, _ := receiver(t, slices.Repeat([]int{http.StatusUnauthorized}, 100)...)
	expectRun(t, runScript(t, src, "-q"), 0, `\Aok\nwarn: traces: 3003 of 3003 spans did not reach 127.0.0.1:\d+: HTTP 401 Unauthorized\n\z`,
		"OTEL_EXPORTER_OTLP_ENDPOINT="+refusing.URL)
}

func TestWebhookOfADetachedRunAndItsResume(t *testing.T) {
	t.Parallel()
	statuses := make(chan string, 2)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var result struct{ Status string }
		_ = json.NewDecoder(r.Body).Decode(&result)
		statuses <- result.Status
	}))
	defer server.Close()
	const src = `main = workflow([approval("Go on?")])`
	expectRun(t, runScript(t, src, "--detach", "--webhook", server.URL), 2, `--allow-host`)

	detached := runScript(t, src, "--detach", "--webhook", server.URL, "--allow-host", server.Listener.Addr().String())
	expectRun(t, detached, 0, `\A\w+\n\z`)
	expect := func(want string) {
		t.Helper()
		select {
		case got := <-statuses:
			if got != want {
				t.Fatalf("the webhook got %q, want %q", got, want)
			}
		case <-time.After(time.Minute):
			t.Fatalf("the webhook did not get %q", want)
		}
	}
	expect("waiting")
	expectRun(t, starflowIn(detached.Dir, "approve", "last"), 0, ``)
	expectRun(t, starflowIn(detached.Dir, "resume", "last", "--webhook", server.URL), 0, `completed`)
	expect("completed")
}

func TestWaitingIncludesTheWebhook(t *testing.T) {
	t.Parallel()
	server, got := receiver(t, http.StatusServiceUnavailable)
	detached := runScript(t, `main = workflow([lambda ctx: "done"])`, "--detach", "--webhook", server.URL, "--allow-host", server.Listener.Addr().String())
	expectRun(t, detached, 0, `\A\w+\n\z`)
	expectRun(t, starflowIn(detached.Dir, "runs", "wait", "last"), 0, `\Adone\n\z`)
	if len(got()) != 2 {
		t.Errorf("got %d requests, want one that failed and its retry", len(got()))
	}
}

func TestAWebhookFromTheEnvironmentIsStoredByName(t *testing.T) {
	t.Parallel()
	server, got := receiver(t)
	address := server.URL + "/made-up-credential"
	run := runScript(t, `main = workflow([approval("Go on?")])`, "--webhook", address, "--allow-host", server.Listener.Addr().String())
	expectRun(t, run, 3, `waiting`, "HOOK="+address)
	if stored, err := os.ReadFile(filepath.Join(run.Dir, ".state", "runs.db")); err != nil || bytes.Contains(stored, []byte("made-up-credential")) {
		t.Errorf("the store holds the URL (%v)", err)
	}
	expectRun(t, starflowIn(run.Dir, "resume", "last"), 2, `variable HOOK, which is not set: set it, or give --webhook\n`)
	expectRun(t, starflowIn(run.Dir, "resume", "last"), 3, `waiting`, "HOOK="+address)
	expectRun(t, starflowIn(run.Dir, "resume", "last", "--webhook", server.URL+"/other"), 3, `waiting`)
	if posts := got(); len(posts) != 3 || posts[1].URL.Path != "/made-up-credential" || posts[2].URL.Path != "/other" {
		t.Errorf("got the requests %v", posts)
	}
}

func TestALiteralWebhookIsNotStored(t *testing.T) {
	t.Parallel()
	server, got := receiver(t)
	address := server.URL + "/made-up-credential"
	allow := "--allow-host=" + server.Listener.Addr().String()
	run := runScript(t, `main = workflow([approval("Go on?")])`, "--webhook", address, allow)
	expectRun(t, run, 3, `Then: starflow resume \w+ --webhook URL\n`)
	expectRun(t, starflowIn(run.Dir, "resume", "last"), 2, `give --webhook URL again, or --webhook none`)
	expectRun(t, starflowIn(run.Dir, "resume", "last", "--webhook", "none"), 3, `waiting`)
	expectRun(t, starflowIn(run.Dir, "resume", "last", "--webhook", address), 3, `waiting`)
	if posts := got(); len(posts) != 2 {
		t.Errorf("got %d requests, want 2", len(posts))
	}
	files, _ := filepath.Glob(filepath.Join(run.Dir, ".state", "runs.db*"))
	if len(files) == 0 {
		t.Fatal("there is no store")
	}
	for _, file := range files {
		if stored, _ := os.ReadFile(file); bytes.Contains(stored, []byte("made-up-credential")) {
			t.Errorf("%s holds the URL", file)
		}
	}
}

func TestRejectedSpansAreReported(t *testing.T) {
	t.Parallel()
	const warning = `\Awarn: traces: 1 of 2 spans did not reach .*: it rejected them: "too old"\n\z`
	for _, c := range []struct{ protocol, answer, want string }{
		{"http/protobuf", "\x0a\x0b\x08\x01\x12\x07too old", warning},
		{"http/protobuf", "\x0a\x08\x12\x06advice", `\A\z`},
		{"http/protobuf", "OK", `\A\z`},
		{"http/json", `{"partialSuccess": {"rejectedSpans": "1", "errorMessage": "too old"}}`, warning},
		{"http/json", `{"partialSuccess": {"rejectedSpans": 1, "errorMessage": "too old"}}`, warning},
		{"http/json", `{"partialSuccess": {}}`, `\A\z`},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, c.answer) }))
		expectRun(t, runScript(t, `main = workflow([lambda ctx: None])`, "-q"), 0, c.want,
			"OTEL_EXPORTER_OTLP_ENDPOINT="+server.URL, "OTEL_EXPORTER_OTLP_PROTOCOL="+c.protocol)
		server.Close()
	}
}
