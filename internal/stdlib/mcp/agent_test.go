package mcp_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/starflow-lang/starflow"
	"github.com/starflow-lang/starflow/internal/stdlib/model/modeltest"
)

func TestAnAgentOutlivesItsServersCrash(t *testing.T) {
	server := modeltest.Start(t, modeltest.Script(
		modeltest.Reply{Tool: "die", Text: `{"Text": ""}`},
		modeltest.Reply{Tool: "env", Text: `{"Text": "GIVEN"}`},
		modeltest.Reply{Text: "done"}))
	self, _ := os.Executable()
	journal := filepath.Join(t.TempDir(), "journal")
	src := fmt.Sprintf(`main = workflow(agent("a", "Help", tools = mcp([%q, "serve"], env = {"JOURNAL": %q, "GIVEN": "yes"})))`, self, journal)
	prog, err := starflow.Compile("flow.star", src, starflow.AllowCommands(os.Environ),
		starflow.AllowModels(func(name string) (string, bool) { return map[string]string{"OPENAI_BASE_URL": server.URL}[name], true }))
	if err != nil {
		t.Fatal(err)
	}
	defer prog.Close() // or the server's goroutines leak, which TestMain finds
	if result, err := prog.Run(t.Context()); err != nil || result.Output != "done" {
		t.Fatalf("got %v, %v", result.Output, err)
	}
	sent := server.Requests()
	if len(sent[0].Tools) != 4 || !strings.Contains(sent[1].Last(), "may or may not have taken effect") || sent[2].Last() != "yes" {
		t.Errorf("the model was sent %+v", sent)
	}
	if noted, _ := os.ReadFile(journal); string(noted) != "start die start " {
		t.Errorf("the server noted %q, want one respawn and no replay", noted)
	}
}
