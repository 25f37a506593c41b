// Package lsp is the language server. Its diagnostics are those of
// [starflow.Program.Check], and its text is that of package help.
//
// A file's top level runs in an isolated process that may only read the
// workspace. All other answers come from the file's tokens, and run nothing, so
// they also work on code that is half typed.
package lsp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/sourcegraph/jsonrpc2"
)

// maxChecks bounds the files that are checked at once, each in a process.
const maxChecks = 4

type server struct {
	slots  chan struct{} // holds a token for each check that is running
	checks sync.WaitGroup

	// mu guards the rest. It is held while a message is handled.
	mu          sync.Mutex
	conn        *jsonrpc2.Conn
	initialized bool
	shutDown    bool
	exited      bool
	folders     []string
	open        map[string]*openFile // by URI
}

// An openFile is one that the editor has open.
type openFile struct {
	*document
	version int
	cancel  context.CancelFunc // ends its latest check
	// read holds the paths that its last finished check tried to open.
	read map[string]bool
}

// Serve answers an editor until that says to exit, or closes in. The executable
// must call [starflow.ServeIsolated].
func Serve(ctx context.Context, in io.ReadCloser, out io.Writer) error {
	ctx, cancel := context.WithCancel(ctx)
	s := &server{slots: make(chan struct{}, maxChecks), open: map[string]*openFile{}}
	stream := jsonrpc2.NewBufferedStream(pipe{in, out}, jsonrpc2.VSCodeObjectCodec{})
	conn := jsonrpc2.NewConn(ctx, stream, jsonrpc2.HandlerWithError(s.handle).SuppressErrClosed())
	<-conn.DisconnectNotify()

	s.mu.Lock()
	abrupt := s.exited && !s.shutDown
	s.shutDown = true // No check starts from here on.
	s.mu.Unlock()
	cancel()
	s.checks.Wait()
	if abrupt {
		return errors.New("the editor said to exit before it said to shut down")
	}
	return nil
}

type pipe struct {
	io.ReadCloser
	io.Writer
}

func refusal(code int64, format string, args ...any) error {
	return &jsonrpc2.Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// handle is called for one message at a time, in order.
func (s *server) handle(ctx context.Context, conn *jsonrpc2.Conn, request *jsonrpc2.Request) (result any, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer func() {
		if p := recover(); p != nil {
			err = refusal(jsonrpc2.CodeInternalError, "%s: internal error: %v", request.Method, p)
		}
	}()
	var p params
	if request.Params != nil {
		if err := json.Unmarshal(*request.Params, &p); err != nil {
			return nil, refusal(jsonrpc2.CodeInvalidParams, "%s: %v", request.Method, err)
		}
	}
	switch {
	case request.Method == "exit":
		s.exited = true
		return nil, conn.Close()
	case s.shutDown:
		return nil, refusal(jsonrpc2.CodeInvalidRequest, "the server has been shut down")
	case request.Method == "initialize":
		s.initialize(conn, &p)
		return json.RawMessage(initializeResult), nil
	case !s.initialized:
		return nil, refusal(codeNotInitialized, "the server has not been initialized")
	case request.Method == "shutdown":
		s.shutDown = true
		return nil, nil
	case request.Notif:
		s.note(ctx, request.Method, &p)
		return nil, nil
	}
	return s.answer(request.Method, &p)
}

func (s *server) initialize(conn *jsonrpc2.Conn, p *params) {
	s.conn = conn
	s.initialized = true
	for _, folder := range p.WorkspaceFolders {
		s.folders = append(s.folders, pathOf(folder.URI))
	}
	s.folders = append(s.folders, pathOf(p.RootURI))
}

// note handles a notification. The protocol lets it ignore those that it does not know.
func (s *server) note(ctx context.Context, method string, p *params) {
	uri := p.TextDocument.URI
	file := s.open[uri]
	if file == nil && method != "textDocument/didOpen" {
		return
	}
	switch method {
	case "textDocument/didOpen":
		if file == nil {
			file = &openFile{cancel: func() {}}
			s.open[uri] = file
		}
		file.document = newDocument(uri, p.TextDocument.Text)
		file.version = p.TextDocument.Version
		s.startCheck(ctx, file)
	case "textDocument/didChange":
		for _, change := range p.ContentChanges {
			file.document = file.edited(change.Range, change.Text)
		}
		file.version = p.TextDocument.Version
		s.startCheck(ctx, file)
	case "textDocument/didSave":
		s.startCheck(ctx, file) // What it reads may have changed on the disk.
	case "textDocument/didClose":
		file.cancel()
		delete(s.open, uri)
		s.publish(ctx, file, []diagnostic{})
	default:
		return
	}
	for _, other := range s.open {
		if other != file && other.read[file.path] {
			s.startCheck(ctx, other)
		}
	}
}

// startCheck checks file in the background, in place of any check of it that has not finished.
func (s *server) startCheck(ctx context.Context, file *openFile) {
	file.cancel()
	ctx, file.cancel = context.WithCancel(ctx)
	doc := file.document
	files := s.workspaceOf(doc)
	s.checks.Go(func() {
		select {
		case s.slots <- struct{}{}:
			defer func() { <-s.slots }()
		case <-ctx.Done():
			return
		}
		check(ctx, doc, files, func(found []diagnostic) {
			s.mu.Lock()
			defer s.mu.Unlock()
			if ctx.Err() == nil {
				file.read = files.pathsRead()
				s.publish(ctx, file, found)
			}
		})
	})
}

func (s *server) publish(ctx context.Context, file *openFile, found []diagnostic) {
	message := publication{URI: file.uri, Version: file.version, Diagnostics: found}
	_ = s.conn.Notify(ctx, "textDocument/publishDiagnostics", message) // If the editor has gone, Serve ends.
}

func (s *server) answer(method string, p *params) (any, error) {
	// A file that is not open is answered as an empty one.
	doc := newDocument(p.TextDocument.URI, "")
	if file := s.open[doc.uri]; file != nil {
		doc = file.document
	}
	q := query{doc: doc, files: s.workspaceOf(doc), offset: doc.offset(p.Position)}
	switch method {
	case "textDocument/completion":
		return q.complete(), nil
	case "textDocument/hover":
		return q.hover(), nil
	case "textDocument/signatureHelp":
		return q.signature(), nil
	case "textDocument/definition":
		return q.definition(), nil
	case "textDocument/documentSymbol":
		return symbols(doc), nil
	case "textDocument/formatting":
		return format(doc)
	}
	return nil, refusal(jsonrpc2.CodeMethodNotFound, "the server has no method %s", method)
}
