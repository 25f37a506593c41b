package agent

import (
	"errors"
	"fmt"

	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/lang/script"
)

// Embed returns a vector for each text, from as many requests as that takes.
func (a Agent) Embed(t *script.Thread, texts []string) ([][]float64, error) {
	s, err := a.begin(t, "embed")
	if err != nil {
		return nil, err
	}
	var vectors [][]float64
	for len(vectors) < len(texts) {
		s.request.Embed = nil
		for _, text := range firstBatch(texts[len(vectors):]) {
			s.request.Embed = append(s.request.Embed, s.env.Secrets.Mask(text))
		}
		s.noteOpening()
		reply, err := s.ask(len(vectors) > 0)
		if err != nil {
			return nil, err
		}
		vectors = append(vectors, reply.Vectors...)
	}
	s.accept()
	return vectors, nil
}

// firstBatch returns as many texts as every provider takes in one request, and at least one.
func firstBatch(texts []string) []string {
	const (
		mostTexts = 100     // Gemini's limit
		mostBytes = 300_000 // OpenAI's limit, which is in tokens
	)
	size := 0
	for i, text := range texts {
		size += len(text)
		if i == mostTexts || i > 0 && size > mostBytes {
			return texts[:i]
		}
	}
	return texts
}

func checkVectors(vectors [][]float64, texts int) error {
	if len(vectors) != texts {
		return engine.Fail(engine.Transient, fmt.Errorf("the model gave %d vectors for %d texts", len(vectors), texts))
	}
	for _, vector := range vectors {
		if len(vector) == 0 {
			return engine.Fail(engine.Transient, errors.New("the model gave an empty vector"))
		}
	}
	return nil
}
