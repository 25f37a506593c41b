// Package sdktest checks the client against OpenAI's and Anthropic's own Go SDKs.
// Each test holds one conversation through both, against the same loopback server:
// the requests must be equal, and the replies must be read alike. It is a module
// of its own, since the SDKs take minutes to compile.
package sdktest

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"

	"github.com/starflow-lang/starflow/internal/stdlib/model"
	"github.com/starflow-lang/starflow/internal/stdlib/model/provider"
	"github.com/starflow-lang/starflow/internal/stdlib/outbound"
)

const (
	key        = "dummy-key"
	schemaText = `{"type":"object","properties":{"n":{"type":"integer"}},"required":["n"],"additionalProperties":false}`
)

var (
	image = model.Attachment{MediaType: "image/png", Data: []byte("picture")}
	pdf   = model.Attachment{MediaType: "application/pdf", Data: []byte("pages")}
)

func encoded(a model.Attachment) string { return base64.StdEncoding.EncodeToString(a.Data) }
func dataURL(a model.Attachment) string { return "data:" + a.MediaType + ";base64," + encoded(a) }

func schemaMap() map[string]any {
	var schema map[string]any
	_ = json.Unmarshal([]byte(schemaText), &schema)
	return schema
}

// A server gives one reply to every request, and keeps the latest request.
type server struct {
	*testing.T
	url  string
	ours *provider.Client

	status int
	body   string
	seen   string
}

func newServer(t *testing.T, body string) *server {
	s := &server{T: t, status: http.StatusOK, body: body}
	listener := httptest.NewServer(s)
	t.Cleanup(listener.Close)
	s.url = listener.URL
	pool := outbound.New(outbound.Config{})
	t.Cleanup(pool.Close)
	env := map[string]string{
		"OPENAI_BASE_URL": s.url + "/v1", "OPENAI_API_KEY": key, "OPENAI_ORG_ID": "org", "OPENAI_PROJECT_ID": "project",
		"ANTHROPIC_BASE_URL": s.url, "ANTHROPIC_API_KEY": key,
	}
	s.ours = &provider.Client{HTTP: pool, LookupEnv: func(name string) (string, bool) { return env[name], true }}
	return s
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var body any
	_ = json.NewDecoder(r.Body).Decode(&body)
	sorted, _ := json.MarshalIndent(body, "", " ")
	s.seen = r.URL.Path
	for name := range strings.FieldsSeq("Authorization X-Api-Key Anthropic-Version OpenAI-Organization OpenAI-Project") {
		s.seen += fmt.Sprintf(" %s=%s", name, r.Header.Get(name))
	}
	s.seen += "\n" + string(sorted)
	w.Header().Set("Content-Type", "application/json")
	if strings.HasPrefix(s.body, "event:") || strings.HasPrefix(s.body, "data:") {
		w.Header().Set("Content-Type", "text/event-stream")
	}
	w.WriteHeader(s.status)
	_, _ = io.WriteString(w, s.body)
}

// sendSame sends a request with our client, and wants it equal to the one that the SDK has just sent.
func (s *server) sendSame(r *model.Request, theirError error) model.Reply {
	s.Helper()
	if theirError != nil {
		s.Fatal("the SDK: ", theirError)
	}
	theirs := s.seen
	reply, err := s.ours.Complete(s.Context(), r)
	if err != nil {
		s.Fatal(err)
	}
	if s.seen != theirs {
		s.Fatalf("we sent\n%s\nthe SDK sent\n%s", s.seen, theirs)
	}
	return reply
}

// A reading is what a client made of a reply.
type reading struct {
	text, id, tool, arguments string
	input, cached, output     int64
}

func (s *server) wantSame(ours model.Reply, theirs reading) {
	s.Helper()
	call := ours.ToolCalls[0]
	got := reading{
		ours.Content, call.ID, call.Name, call.Arguments,
		int64(ours.Usage.PromptTokens), int64(ours.CachedTokens), int64(ours.Usage.CompletionTokens),
	}
	if got != theirs {
		s.Errorf("we read %+v, and the SDK %+v", got, theirs)
	}
	for field, v := range reflect.ValueOf(theirs).Fields() {
		if v.IsZero() {
			s.Errorf("the SDK found no %s in the reply", field.Name)
		}
	}
}

// firstRequest has each thing that the client can send.
func firstRequest(t *testing.T, name string, api model.API) *model.Request {
	schema, err := model.NewSchema([]byte(schemaText))
	if err != nil {
		t.Fatal(err)
	}
	return &model.Request{
		Model: name, API: api, Temperature: new(0.5), MaxTokens: 100, ReasoningEffort: "low", Schema: schema,
		Tools: []model.Tool{{Name: "look", Description: "Looks.", Parameters: []byte(schemaText)}},
		Messages: []model.Message{
			{Role: model.System, Content: "Help."},
			{Role: model.User, Content: "Hi"},
			{Role: model.Assistant, Content: "Hello"},
			{Role: model.User, Content: "See", Attachments: []model.Attachment{image, pdf}},
		},
	}
}

// answer adds to a request a reply, and a result with an image for its tool call.
func answer(r *model.Request, reply model.Reply) {
	result := model.Message{
		Role: model.ToolResult, ToolCallID: reply.ToolCalls[0].ID, Content: "Found", Attachments: []model.Attachment{image},
	}
	r.Messages = append(r.Messages, reply.Message, result)
}

// events returns server-sent events, each named by its type if it has one.
func events(each ...string) string {
	var text strings.Builder
	for _, data := range each {
		var typed struct{ Type string }
		if json.Unmarshal([]byte(data), &typed) == nil && typed.Type != "" {
			fmt.Fprintf(&text, "event: %s\n", typed.Type)
		}
		fmt.Fprintf(&text, "data: %s\n\n", strings.ReplaceAll(data, "\n", ""))
	}
	return text.String()
}

// wantFault checks what our client makes of an error that the SDK has read.
func (s *server) wantFault(r *model.Request, theirs error, want model.Fault) {
	s.Helper()
	reply, err := s.ours.Complete(s.Context(), r)
	const reason = "the reason"
	if reply.Fault != want || !strings.Contains(fmt.Sprint(err), reason) || theirs == nil {
		s.Errorf("%s: we got %q and %v, and the SDK %v", s.body, reply.Fault, err, theirs)
	}
}
