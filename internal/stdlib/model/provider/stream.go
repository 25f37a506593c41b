package provider

import (
	"bytes"
	"errors"

	"github.com/starflow-lang/starflow/engine"
)

// A stream puts one reply together from its server-sent events.
type stream interface {
	// add takes the data of an event, and returns the text that it adds to the answer.
	add(data []byte) (text string, err error)
	// whole returns the body that the reply would have had without streaming, or
	// nil if its end has not come.
	whole() []byte
}

// An eventReader splits a body into server-sent events as it arrives.
type eventReader struct {
	stream stream
	onText func(string)

	line []byte // what has come of the current line
	data []byte // what has come of the current event
	err  error  // the first
}

// read takes the next part of the body.
func (r *eventReader) read(part []byte) {
	for {
		line, rest, ended := bytes.Cut(part, []byte("\n"))
		r.line = append(r.line, line...)
		if !ended {
			return
		}
		r.endLine()
		part = rest
	}
}

func (r *eventReader) endLine() {
	line := bytes.TrimSpace(r.line)
	if data, ok := bytes.CutPrefix(line, []byte("data:")); ok {
		r.data = append(r.data, data...)
	} else if len(line) == 0 {
		r.endEvent()
	}
	r.line = r.line[:0]
}

func (r *eventReader) endEvent() {
	data := bytes.TrimSpace(r.data)
	r.data = nil
	if r.err != nil || len(data) == 0 || string(data) == "[DONE]" {
		return
	}
	var text string
	text, r.err = r.stream.add(data)
	if text != "" {
		r.onText(text)
	}
}

// whole is called at the end of the body. It returns the reply as one piece.
func (r *eventReader) whole() ([]byte, error) {
	r.read([]byte("\n\n"))
	if r.err != nil {
		return nil, r.err
	}
	body := r.stream.whole()
	if body == nil {
		return nil, engine.Fail(engine.Transient, errors.New("the stream ended before the reply did"))
	}
	return body, nil
}
