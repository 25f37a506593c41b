package engine

import (
	"encoding/json"
	"testing"
)

func TestUsageAddsUpByModel(t *testing.T) {
	var sum Usage
	for range 10 {
		sum.Add(UsageOf(ModelUsage{Model: "b", PromptTokens: 2, TotalTokens: 3, CachedTokens: 1, Dollars: 0.1}))
	}
	if cost, known := sum.Cost(); cost != 1 || !known {
		t.Errorf("ten dimes are %v, %v", cost, known)
	}
	sum.Add(UsageOf(ModelUsage{Model: "a", Unpriced: true}))
	const want = `{"prompt_tokens":20,"completion_tokens":0,"total_tokens":30,"cached_tokens":10,"cost":null,"models":{` +
		`"a":{"prompt_tokens":0,"completion_tokens":0,"total_tokens":0,"cached_tokens":0,"cost":null},` +
		`"b":{"prompt_tokens":20,"completion_tokens":0,"total_tokens":30,"cached_tokens":10,"cost":1}}}`
	text, _ := json.Marshal(sum)
	var read Usage
	if err := json.Unmarshal(text, &read); string(text) != want || err != nil || read != sum {
		t.Errorf("got %s, which reads as %+v, %v", text, read, err)
	}
	packed := sum.Pack()
	if err := read.Unpack(packed); err != nil || read != sum {
		t.Errorf("got %+v, %v", read, err)
	}
	if read.Unpack(packed[:len(packed)-1]) == nil {
		t.Error("a usage that is cut short was read")
	}
}

func TestTokensOfNoModelHaveNoCost(t *testing.T) {
	if _, known := (Usage{TotalTokens: 5}).Cost(); known {
		t.Error("the cost is known")
	}
}
