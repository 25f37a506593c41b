package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/starflow-lang/starflow/engine"
)

// servePlainly takes one request at a time, and answers a call with its Text as the reply's member.
func servePlainly() {
	for in := json.NewDecoder(os.Stdin); ; {
		var request struct {
			ID     json.RawMessage
			Method string
			Params struct{ Arguments struct{ Text string } }
		}
		if in.Decode(&request) != nil {
			return
		}
		member := request.Params.Arguments.Text
		switch request.Method {
		case "initialize":
			member = `"result":{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"plain","version":"1"}}`
		case "tools/list":
			member = `"result":{"tools":[]}`
		}
		if member == "stall" {
			time.Sleep(5 * time.Second)
			return
		}
		if request.ID != nil {
			fmt.Printf(`{"jsonrpc":"2.0","id":%s,%s}`+"\n", request.ID, member)
		}
	}
}

func TestAServerThatAnswersHasNotCrashed(t *testing.T) {
	f := newFixture(t, "plain")
	for member, want := range map[string]string{
		`"error":{"code":-32003,"message":"forbidden"}`:      "forbidden",
		`"error":{"code":-32004,"message":"not found"}`:      "not found",
		`"result":{"content":[{"type":"video"}]}`:            "video",
		`"result":{"content":[{"type":"image","data":"?"}]}`: "may or may not have taken effect",
	} {
		_, err := f.call(t, "any", member)
		if err == nil || engine.AsFailure(err).Kind != engine.Transient || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "crashed") {
			t.Errorf("%s: got %v", member, err)
		}
	}
	f.wantJournal(t, "start ")
}

func TestAServerThatBreaksTheStreamIsRespawned(t *testing.T) {
	f := newFixture(t, "plain")
	if _, err := f.call(t, "any", "not JSON"); err == nil || !strings.Contains(err.Error(), "crashed") {
		t.Errorf("got %v", err)
	}
	if _, err := f.call(t, "any", `"result":{"content":[]}`); err != nil {
		t.Error(err)
	}
	f.wantJournal(t, "start start ")
}

func TestACallEndsOnTimeThoughTheServerDoesNotRead(t *testing.T) {
	f := newFixture(t, "plain")
	if _, err := f.List(f.thread(t.Context(), t)); err != nil {
		t.Fatal(err)
	}
	began := time.Now()
	for _, text := range []string{"stall", strings.Repeat("more than a pipe holds ", 1<<14), "queued"} {
		ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
		_, err := f.Call(f.thread(ctx, t), "any", fmt.Sprintf(`{"Text": %q}`, text))
		if cancel(); !errors.Is(err, context.DeadlineExceeded) || time.Since(began) > 4*time.Second {
			t.Fatalf("%.10s: got %v after %v", text, err, time.Since(began))
		}
	}
}

func TestStructuredContentStandsInForText(t *testing.T) {
	f := newFixture(t, "plain")
	for content, want := range map[string]string{
		``:                             `{"n":1}`,
		`{"type":"text","text":"one"}`: "one",
		`{"type":"text","text":""}`:    "\n" + `{"n":1}`,
		`{"type":"image","data":"AA==","mimeType":"image/png"}`:     "[content that is not text, left out]",
		`{"type":"image","data":"R0lGODlh","mimeType":"image/gif"}`: "[image/gif, attached]",
		`{"type":"resource_link","name":"a","uri":"file:///a"}`:     "[resource a at file:///a]\n" + `{"n":1}`,
	} {
		if got, err := f.call(t, "any", `"result":{"structuredContent":{"n":1},"content":[`+content+`]}`); got != want || err != nil {
			t.Errorf("%s: got %q, %v, want %q", content, got, err, want)
		}
	}
}
