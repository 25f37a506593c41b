package otlp

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
)

// A rejection is a collector's word that it has dropped some spans of a request that it took.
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

// rejectionIn returns the partial_success of an ExportTraceServiceResponse, or nil if no span was dropped.
func rejectionIn(answer []byte, isJSON bool) error {
	var r rejection
	if isJSON {
		var reply struct {
			PartialSuccess struct {
				RejectedSpans json.Number // a number, or one in quotes
				ErrorMessage  string
			}
		}
		_ = json.Unmarshal(answer, &reply) // many collectors answer with nothing
		r.spans, _ = reply.PartialSuccess.RejectedSpans.Int64()
		r.reason = reply.PartialSuccess.ErrorMessage
	} else {
		_, partial := fieldIn(answer, 1)
		spans, _ := fieldIn(partial, 1)
		_, reason := fieldIn(partial, 2)
		r = rejection{int64(spans), string(reason)}
	}
	if r.spans <= 0 {
		return nil
	}
	return &r
}

// fieldIn returns one field of a protobuf message that holds only numbers and sized fields.
func fieldIn(message []byte, number uint64) (scalar uint64, sized []byte) {
	for rest := bytes.NewBuffer(message); ; {
		key, _ := binary.ReadUvarint(rest) // the next read fails too
		scalar, err := binary.ReadUvarint(rest)
		switch wire := key & 7; {
		case err != nil || wire != wireVarint && wire != wireSized:
			return 0, nil
		case wire == wireSized:
			scalar, sized = 0, rest.Next(int(min(scalar, uint64(rest.Len()))))
		default:
			sized = nil
		}
		if key>>3 == number {
			return scalar, sized
		}
	}
}
