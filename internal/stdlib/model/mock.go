package model

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"math"

	"github.com/starflow-lang/starflow/engine"
)

// Mock is the [Model] that answers offline, and spends no tokens: with a marked
// echo of the prompt, or with a value that fits the schema. It calls no tools.
type Mock struct{}

const mockMark = "[mock]"

// Complete answers at once, and always alike.
func (Mock) Complete(_ context.Context, r *Request) (Reply, error) {
	reply := Reply{Message: Message{Role: Assistant}, Provider: "mock", Model: "mock", FinishReason: "stop"}
	var err error
	switch {
	case len(r.Embed) > 0:
		for _, text := range r.Embed {
			reply.Vectors = append(reply.Vectors, mockVector(text))
		}
	case r.Schema != nil:
		reply.Content, err = mockValue(r.Schema)
	default:
		reply.Content = mockMark + " " + r.Messages[len(r.Messages)-1].Content
	}
	return reply, err
}

// mockValue returns JSON that fits a schema.
func mockValue(schema *Schema) (string, error) {
	maker := sampler{schema: schema, budget: maxSample}
	text, err := json.Marshal(maker.sample(schema.root, 0, 0))
	if maker.budget < 0 {
		err = errors.New("it is too large")
	} else if err == nil {
		err = schema.validate(text)
	}
	if err != nil {
		err = fmt.Errorf(`the mock model cannot make up a value for output_json (%w): give the schema "examples"`, err)
		return "", engine.Fail(engine.Permanent, err)
	}
	return string(text), nil
}

// mockVector returns eight numbers of unit length, which depend on the text alone.
func mockVector(text string) []float64 {
	sum := sha256.Sum256([]byte(text))
	vector := make([]float64, 8)
	length := 0.0
	for i := range vector {
		vector[i] = float64(sum[i]) - 127.5
		length = math.Hypot(length, vector[i])
	}
	for i := range vector {
		vector[i] /= length
	}
	return vector
}
