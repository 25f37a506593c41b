package agent

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/internal/stdlib/model"
	"github.com/starflow-lang/starflow/lang/value"
)

// A Memory holds the replies and the tools' results of one call of user code. If
// the call is stopped, the next attempt gets them back where it asks the same.
// Only one goroutine at a time may use it.
type Memory struct {
	// LastReply is the raw text of the attempt's latest reply that had any.
	LastReply string

	kept  map[string]*engine.Note // by their keys
	asked map[string]int          // how often the attempt has made the request of each digest

	// These are the cache's keys that belong to the task.
	samples []string // from before a resume
	spoilt  []string // from attempts that failed: they are written again, but not read
	used    []string // by this attempt

	accepted []*engine.Note // replies for the cache, if the attempt succeeds
}

// use notes that the attempt has a sample, which may be "".
func (m *Memory) use(sample string) {
	if sample != "" {
		m.spoilt = slices.DeleteFunc(m.spoilt, func(other string) bool { return other == sample })
		m.used = append(m.used, sample)
	}
}

// spoil keeps a sample, which may be "", for the answer that replaces its own.
func (m *Memory) spoil(sample string) {
	if sample != "" && !slices.Contains(m.spoilt, sample) {
		m.spoilt = append(m.spoilt, sample)
	}
}

// takeSample removes the first sample of a digest from a list, and returns it, or "".
func takeSample(samples *[]string, digest string) string {
	at := slices.IndexFunc(*samples, func(sample string) bool { return strings.HasPrefix(sample, digest) })
	if at < 0 {
		return ""
	}
	taken := (*samples)[at]
	*samples = slices.DeleteFunc(*samples, func(sample string) bool { return sample == taken })
	return taken
}

// Add takes in the notes of attempts from before a resume.
func (m *Memory) Add(earlier []engine.Note) {
	for i := range earlier {
		m.keep(&earlier[i])
		if earlier[i].Key == "" {
			m.samples = append(m.samples, earlier[i].Sample)
		}
	}
}

func (m *Memory) keep(note *engine.Note) {
	if note.Key == "" {
		return
	}
	if m.kept == nil {
		m.kept = map[string]*engine.Note{}
	}
	m.kept[note.Key] = note
}

// nextKey returns the key of a request, which differs each time that the attempt makes it.
func (m *Memory) nextKey(digest string) string {
	if m.asked == nil {
		m.asked = map[string]int{}
	}
	m.asked[digest]++
	return digest + strconv.Itoa(m.asked[digest])
}

// digestSize is the length of what digestOf returns.
const digestSize = 16

// digestOf identifies some values that JSON can hold.
func digestOf(parts ...any) string {
	hash := sha256.New()
	_ = json.NewEncoder(hash).Encode(parts) // A hash takes any bytes.
	return string(hash.Sum(nil)[:digestSize])
}

// digestRequest identifies all that a request says, less its credentials and its price.
func digestRequest(r *model.Request, secrets *value.Secrets) string {
	packed := r.Pack()
	packed.APIKey = ""
	packed.Price = nil
	packed.Headers = map[string]string{}
	for name, text := range r.Headers {
		packed.Headers[name] = secrets.Mask(text)
	}
	return digestOf(packed)
}

// noteOf returns a message as a transcript shows it.
func noteOf(m *model.Message) *engine.Note {
	note := &engine.Note{Role: string(m.Role), Text: m.Content}
	for _, attachment := range m.Attachments {
		note.Attachments = append(note.Attachments, fmt.Sprintf("%s, %d bytes", attachment.MediaType, len(attachment.Data)))
	}
	for _, call := range m.ToolCalls {
		note.ToolCalls = append(note.ToolCalls, engine.ToolCall(call))
	}
	return note
}

// stateOf returns what a note must hold, beside what it shows, to give back a reply
// or a tool's result: a tuple of the native part's sender and JSON, the type and
// the bytes of each attachment, and the bytes of each vector.
func stateOf(reply *model.Reply) starlark.Value {
	var attachments, vectors starlark.Tuple
	for _, attachment := range reply.Attachments {
		packed := starlark.Tuple{starlark.String(attachment.MediaType), starlark.Bytes(attachment.Data)}
		attachments = append(attachments, packed)
	}
	for _, vector := range reply.Vectors {
		packed, _ := binary.Append(nil, binary.LittleEndian, vector) // Floats have a fixed size.
		vectors = append(vectors, starlark.Bytes(packed))
	}
	return starlark.Tuple{starlark.String(reply.Native.Sender), starlark.String(reply.Native.JSON), attachments, vectors}
}

// replyIn returns the reply or the tool's result that a note with a state holds.
func replyIn(note *engine.Note) (reply model.Reply, ok bool) {
	reply.Role = model.Role(note.Role)
	reply.Content = note.Text
	for _, call := range note.ToolCalls {
		reply.ToolCalls = append(reply.ToolCalls, model.ToolCall(call))
	}
	var native string
	var attachments, vectors starlark.Tuple
	ok = unpack(note.State, &reply.Native.Sender, &native, &attachments, &vectors)
	if native != "" {
		reply.Native.JSON = []byte(native)
	}
	for _, packed := range attachments {
		var mediaType string
		var data starlark.Bytes
		ok = ok && unpack(packed, &mediaType, &data)
		reply.Attachments = append(reply.Attachments, model.Attachment{MediaType: mediaType, Data: []byte(data)})
	}
	for _, packed := range vectors {
		const floatSize = 8
		data, _ := packed.(starlark.Bytes)
		vector := make([]float64, len(data)/floatSize)
		_, err := binary.Decode([]byte(data), binary.LittleEndian, vector)
		ok = ok && err == nil
		reply.Vectors = append(reply.Vectors, vector)
	}
	return reply, ok
}

// unpack reports whether v is a tuple with one member for each target, and fills them in.
func unpack(v starlark.Value, targets ...any) bool {
	fields, _ := v.(starlark.Tuple)
	return starlark.UnpackPositionalArgs("", fields, nil, len(targets), targets...) == nil
}
