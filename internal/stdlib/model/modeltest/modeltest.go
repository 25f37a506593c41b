// Package modeltest is a loopback server that speaks chat completions and embeddings, for tests.
package modeltest

import (
	"cmp"
	"encoding/json"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"
)

// A Request is what the server was sent.
type Request struct {
	Model    string
	Messages []struct{ Role, Content string }
	Tools    []struct{ Function json.RawMessage }
	// Input holds the texts to embed.
	Input []string

	Authorization string    `json:"-"`
	At            time.Time `json:"-"`
}

// Last returns the content of the last message.
func (r Request) Last() string { return r.Messages[len(r.Messages)-1].Content }

// A Reply is a completion of 7 prompt and 3 completion tokens, unless it has a Status.
type Reply struct {
	Text string
	// Tool, unless empty, is called with Text as its arguments.
	Tool string
	// Finish is the finish_reason, by default "stop".
	Finish string
	// Status, unless zero, is sent with Text as the whole body.
	Status     int
	RetryAfter string
}

// A Server records what it is sent.
type Server struct {
	// URL is the base URL.
	URL string

	mu          sync.Mutex
	requests    []Request
	connections int
}

// Start returns a server that runs until the test ends. It calls answer concurrently.
func Start(t testing.TB, answer func(Request) Reply) *Server {
	s := &Server{}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		request := Request{Authorization: r.Header.Get("Authorization"), At: time.Now()}
		err := json.NewDecoder(r.Body).Decode(&request)
		if err != nil || r.URL.Path != "/v1/chat/completions" && r.URL.Path != "/v1/embeddings" {
			http.Error(w, "not a chat completion", http.StatusBadRequest)
			return
		}
		s.mu.Lock()
		s.requests = append(s.requests, request)
		s.mu.Unlock()
		answer(request).write(w, request)
	}))
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.connections++
		}
	}
	server.Start()
	t.Cleanup(server.Close)
	s.URL = server.URL + "/v1"
	return s
}

func (r Reply) write(w http.ResponseWriter, to Request) {
	if r.RetryAfter != "" {
		w.Header().Set("Retry-After", r.RetryAfter)
	}
	if r.Status != 0 {
		w.WriteHeader(r.Status)
		_, _ = w.Write([]byte(r.Text))
		return
	}
	type object = map[string]any
	if to.Input != nil {
		// Each vector is its text's length. They come last first, as a server may send them.
		var data []object
		for i, text := range slices.Backward(to.Input) {
			data = append(data, object{"index": i, "embedding": []int{len(text)}})
		}
		_ = json.NewEncoder(w).Encode(object{"data": data, "usage": object{"prompt_tokens": len(data)}})
		return
	}
	message := object{"role": "assistant", "content": r.Text}
	if r.Tool != "" {
		call := object{"id": "call_1", "type": "function", "function": object{"name": r.Tool, "arguments": r.Text}}
		message["content"] = nil
		message["tool_calls"] = []object{call}
		r.Finish = "tool_calls"
	}
	_ = json.NewEncoder(w).Encode(object{
		"choices": []object{{"message": message, "finish_reason": cmp.Or(r.Finish, "stop")}},
		"usage":   object{"prompt_tokens": 7, "completion_tokens": 3, "total_tokens": 10},
	})
}

// Script returns an answer function that gives the replies in order, and then the last again.
func Script(replies ...Reply) func(Request) Reply {
	var mu sync.Mutex
	return func(Request) Reply {
		mu.Lock()
		defer mu.Unlock()
		reply := replies[0]
		if len(replies) > 1 {
			replies = replies[1:]
		}
		return reply
	}
}

// Requests returns what has been sent so far.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// Connections returns how many connections have been opened.
func (s *Server) Connections() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.connections
}
