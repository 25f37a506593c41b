package lsp

import (
	"context"
	"encoding/json"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sourcegraph/jsonrpc2"

	"github.com/starflow-lang/starflow"
)

func TestMain(m *testing.M) {
	starflow.ServeIsolated()
	os.Exit(m.Run())
}

type object = map[string]any

// An editor is the client of a server, in a workspace of its own.
type editor struct {
	testing.TB
	root      string
	conn      *jsonrpc2.Conn
	published chan publication
	version   int
}

func newEditor(t testing.TB, files map[string]string) *editor {
	e := &editor{TB: t, root: filepath.Join(t.TempDir(), "my flöws"), published: make(chan publication, 1000)}
	for name, text := range files {
		path := filepath.Join(e.root, name)
		e.must(os.MkdirAll(filepath.Dir(path), 0o700))
		e.must(os.WriteFile(path, []byte(text), 0o600))
	}
	e.must(os.MkdirAll(e.root, 0o700))
	near, far := net.Pipe()
	ended := make(chan error)
	go func() { ended <- Serve(context.Background(), far, far) }()
	hear := func(_ context.Context, _ *jsonrpc2.Conn, request *jsonrpc2.Request) (any, error) {
		var p publication
		err := json.Unmarshal(*request.Params, &p)
		e.published <- p
		return nil, err
	}
	stream := jsonrpc2.NewBufferedStream(near, jsonrpc2.VSCodeObjectCodec{})
	e.conn = jsonrpc2.NewConn(context.Background(), stream, jsonrpc2.HandlerWithError(hear))
	e.must(e.conn.Call(t.Context(), "initialize", object{"rootUri": uriOf(e.root)}, nil))
	t.Cleanup(func() {
		e.must(e.conn.Call(context.Background(), "shutdown", nil, nil))
		e.must(e.conn.Notify(context.Background(), "exit", nil))
		e.must(<-ended)
	})
	return e
}

func (e *editor) must(err error) {
	e.Helper()
	if err != nil {
		e.Fatal(err)
	}
}

func (e *editor) uri(name string) string { return uriOf(filepath.Join(e.root, name)) }

func (e *editor) open(name, text string) {
	e.version++
	opened := object{"uri": e.uri(name), "version": e.version, "text": text}
	e.must(e.conn.Notify(e.Context(), "textDocument/didOpen", object{"textDocument": opened}))
}

func (e *editor) change(name string, replaced textRange, text string) {
	e.version++
	e.must(e.conn.Notify(e.Context(), "textDocument/didChange", object{
		"textDocument":   object{"uri": e.uri(name), "version": e.version},
		"contentChanges": []object{{"range": replaced, "text": text}},
	}))
}

// await returns the next diagnostics of a file that are for at least the given version.
func (e *editor) await(name string, version int) []diagnostic {
	e.Helper()
	for {
		select {
		case p := <-e.published:
			if p.URI == e.uri(name) && p.Version >= version {
				return p.Diagnostics
			}
		case <-time.After(time.Minute):
			e.Fatalf("no diagnostics came for %s", name)
		}
	}
}

// ask opens a file, and makes a request at the place that ‸ marks in it.
func (e *editor) ask(method, name, marked string, answer any) {
	e.Helper()
	before, after, _ := strings.Cut(marked, "‸")
	e.open(name, before+after)
	at := position{
		Line:      strings.Count(before, "\n"),
		Character: utf16Length(before[strings.LastIndex(before, "\n")+1:]),
	}
	request := object{"textDocument": object{"uri": e.uri(name)}, "position": at}
	e.must(e.conn.Call(e.Context(), "textDocument/"+method, request, answer))
}

// textAt returns the part of text that a range covers.
func textAt(text string, r textRange) string {
	doc := newDocument("", text)
	return text[doc.offset(r.Start):doc.offset(r.End)]
}
