package otlp

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
)

// A rejection is the error for a request that a collector accepted, but dropped some spans of.
type rejection struct {
	spans  int64
	reason string
}

func (r *rejection) Error() string {
	if r.reason == "" {
		return "it rejected them"
	}
	return fmt.Sprintf("it rejected them: %.400q", r.reason)
}

// parseRejection returns the partial_success of an ExportTraceServiceResponse,
// or nil if no span was dropped.
func parseRejection(answer []byte, isJSON bool) error {
	var r rejection
	if isJSON {
		var reply struct {
			PartialSuccess struct {
				RejectedSpans json.Number // It may be in quotes.
				ErrorMessage  string
			}
		}
		_ = json.Unmarshal(answer, &reply) // Many collectors answer with nothing.
		r.spans, _ = reply.PartialSuccess.RejectedSpans.Int64()
		r.reason = reply.PartialSuccess.ErrorMessage
	} else {
		_, partialSuccess := protobufField(answer, 1)
		spans, _ := protobufField(partialSuccess, 1)
		_, reason := protobufField(partialSuccess, 2)
		r = rejection{spans: int64(spans), reason: string(reason)}
	}
	if r.spans <= 0 {
		return nil
	}
	return &r
}

// protobufField returns one field of a message that holds only integers and
// sized fields. Both results are zero if it is missing, or the message is malformed.
func protobufField(message []byte, number uint64) (integer uint64, sized []byte) {
	rest := bytes.NewBuffer(message)
	for {
		key, _ := binary.ReadUvarint(rest) // If this fails, so does the next read.
		value, err := binary.ReadUvarint(rest)
		if err != nil {
			return 0, nil
		}
		wanted := key>>3 == number
		switch key & 7 {
		case wireVarint:
			if wanted {
				return value, nil
			}
		case wireSized:
			content := rest.Next(int(min(value, uint64(rest.Len()))))
			if wanted {
				return 0, content
			}
		default:
			return 0, nil
		}
	}
}
