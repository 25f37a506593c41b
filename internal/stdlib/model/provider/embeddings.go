package provider

import (
	"cmp"
	"net/url"
	"slices"

	"github.com/starflow-lang/starflow/internal/stdlib/model"
)

// embeddings is the protocol of a request for vectors. Scripts do not choose it.
const embeddings model.API = "embeddings"

// embeddingsProtocol is OpenAI's.
type embeddingsProtocol struct{}

type embeddingsRequest struct {
	Model string   `json:"model"`
	Input []string `json:"input"`
}

type embedding struct {
	Index     int
	Embedding []float64
}

func (embeddingsProtocol) endpoint(base *url.URL) *url.URL { return base.JoinPath("embeddings") }

func (embeddingsProtocol) encode(c *call) any {
	return embeddingsRequest{Model: c.to.model, Input: c.Embed}
}

func (embeddingsProtocol) decode(_ *call, body []byte, reply *model.Reply) error {
	var decoded struct {
		Data  []embedding
		Usage chatUsage
		Error *serverError
	}
	if err := parseBody(body, &decoded, "a list of embeddings"); err != nil {
		return err
	}
	decoded.Usage.fill(reply)
	if decoded.Error != nil {
		return decoded.Error
	}
	slices.SortStableFunc(decoded.Data, func(a, b embedding) int { return cmp.Compare(a.Index, b.Index) })
	for _, item := range decoded.Data {
		reply.Vectors = append(reply.Vectors, item.Embedding)
	}
	return nil
}

// newStream is never needed, since a request for vectors has no OnText.
func (embeddingsProtocol) newStream() stream { return nil }
