package otlp

import (
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	sdk "go.opentelemetry.io/otel/sdk/trace"
)

// An encoder writes the messages of OTLP in one of its two forms. Each field is
// given by its number, for protobuf, and by its name, for JSON.
type encoder struct {
	json bool
	buf  []byte
}

// The wire types of protobuf.
const (
	wireVarint  = 0
	wireFixed64 = 1
	wireSized   = 2
)

// key starts a field. An element of a JSON list has no name.
func (e *encoder) key(number, wire uint64, name string) {
	if !e.json {
		e.buf = binary.AppendUvarint(e.buf, number<<3|wire)
		return
	}
	last := e.buf[len(e.buf)-1]
	if last != '{' && last != '[' {
		e.buf = append(e.buf, ',')
	}
	if name != "" {
		e.buf = strconv.AppendQuote(e.buf, name)
		e.buf = append(e.buf, ':')
	}
}

// scalar writes a field whose value is given in both forms.
func (e *encoder) scalar(number, wire uint64, name string, inJSON any, inProtobuf uint64) {
	e.key(number, wire, name)
	switch {
	case e.json:
		encoded, _ := json.Marshal(inJSON) // It is a string or a finite number.
		e.buf = append(e.buf, encoded...)
	case wire == wireFixed64:
		e.buf = binary.LittleEndian.AppendUint64(e.buf, inProtobuf)
	default:
		e.buf = binary.AppendUvarint(e.buf, inProtobuf)
	}
}

// sized writes a field that is a string in JSON, and has a length in protobuf.
func (e *encoder) sized(number uint64, name, inJSON, inProtobuf string) {
	e.scalar(number, wireSized, name, inJSON, uint64(len(inProtobuf)))
	if !e.json {
		e.buf = append(e.buf, inProtobuf...)
	}
}

func (e *encoder) text(number uint64, name, text string) {
	text = strings.ToValidUTF8(text, "\uFFFD")
	e.sized(number, name, text, text)
}

func (e *encoder) id(number uint64, name string, id []byte) {
	e.sized(number, name, hex.EncodeToString(id), string(id))
}

func (e *encoder) time(number uint64, name string, t time.Time) {
	e.scalar(number, wireFixed64, name, strconv.FormatInt(t.UnixNano(), 10), uint64(t.UnixNano()))
}

func (e *encoder) integer(number uint64, name string, n uint64) {
	e.scalar(number, wireVarint, name, n, n)
}

// message writes a nested message, whose content fields writes.
func (e *encoder) message(number uint64, name string, fields func()) {
	e.key(number, wireSized, name)
	if e.json {
		e.buf = append(e.buf, '{')
		fields()
		e.buf = append(e.buf, '}')
		return
	}
	// The length comes first, but is known only afterwards.
	start := len(e.buf)
	fields()
	var room [binary.MaxVarintLen64]byte
	length := binary.AppendUvarint(room[:0], uint64(len(e.buf)-start))
	e.buf = slices.Insert(e.buf, start, length...)
}

// list writes a repeated field of messages.
func list[T any](e *encoder, number uint64, name string, items []T, fields func(T)) {
	if e.json {
		e.key(number, wireSized, name)
		e.buf = append(e.buf, '[')
	}
	for _, item := range items {
		e.message(number, "", func() { fields(item) })
	}
	if e.json {
		e.buf = append(e.buf, ']')
	}
}

// encode returns an ExportTraceServiceRequest for spans of one resource and one scope.
func encode(spans []sdk.ReadOnlySpan, asJSON bool) []byte {
	e := &encoder{json: asJSON}
	if asJSON {
		e.buf = []byte{'{'}
	}
	list(e, 1, "resourceSpans", spans[:1], func(first sdk.ReadOnlySpan) {
		e.message(1, "resource", func() { e.attributes(1, first.Resource().Attributes()) })
		list(e, 2, "scopeSpans", spans[:1], func(sdk.ReadOnlySpan) {
			e.message(1, "scope", func() { e.text(1, "name", first.InstrumentationScope().Name) })
			list(e, 2, "spans", spans, e.span)
		})
	})
	if asJSON {
		return append(e.buf, '}')
	}
	return e.buf
}

func (e *encoder) span(span sdk.ReadOnlySpan) {
	traceID := span.SpanContext().TraceID()
	spanID := span.SpanContext().SpanID()
	parentID := span.Parent().SpanID()
	e.id(1, "traceId", traceID[:])
	e.id(2, "spanId", spanID[:])
	if state := span.SpanContext().TraceState(); state.Len() > 0 {
		e.text(3, "traceState", state.String())
	}
	if parentID.IsValid() {
		e.id(4, "parentSpanId", parentID[:])
	}
	e.text(5, "name", span.Name())
	e.integer(6, "kind", uint64(span.SpanKind()))
	e.time(7, "startTimeUnixNano", span.StartTime())
	e.time(8, "endTimeUnixNano", span.EndTime())
	e.attributes(9, span.Attributes())
	list(e, 11, "events", span.Events(), func(event sdk.Event) {
		e.time(1, "timeUnixNano", event.Time)
		e.text(2, "name", event.Name)
		e.attributes(3, event.Attributes)
	})
	if dropped := span.DroppedEvents(); dropped > 0 {
		e.integer(12, "droppedEventsCount", uint64(dropped))
	}
	if status := span.Status(); status.Code == codes.Error {
		const statusCodeError = 2
		e.message(15, "status", func() {
			e.text(2, "message", status.Description)
			e.integer(3, "code", statusCodeError)
		})
	}
}

func (e *encoder) attributes(number uint64, attributes []attribute.KeyValue) {
	list(e, number, "attributes", attributes, func(a attribute.KeyValue) {
		e.text(1, "key", string(a.Key))
		e.message(2, "value", func() { e.value(a.Value) })
	})
}

// value writes an AnyValue. Types that Starflow's spans do not have become text.
func (e *encoder) value(v attribute.Value) {
	kind := v.Type()
	switch {
	case kind == attribute.INT64:
		e.scalar(3, wireVarint, "intValue", strconv.FormatInt(v.AsInt64(), 10), uint64(v.AsInt64()))
	case kind == attribute.FLOAT64 && !math.IsNaN(v.AsFloat64()) && !math.IsInf(v.AsFloat64(), 0):
		e.scalar(4, wireFixed64, "doubleValue", v.AsFloat64(), math.Float64bits(v.AsFloat64()))
	case kind == attribute.STRINGSLICE:
		e.message(5, "arrayValue", func() {
			list(e, 1, "values", v.AsStringSlice(), func(text string) { e.text(1, "stringValue", text) })
		})
	default:
		e.text(1, "stringValue", v.String())
	}
}
