package server_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"

	"github.com/starflow-lang/starflow"
	"github.com/starflow-lang/starflow/engine/journal"
	"github.com/starflow-lang/starflow/server"
)

func Example() {
	folder, err := os.MkdirTemp("", "flows")
	if err != nil {
		log.Panic(err)
	}
	defer os.RemoveAll(folder)
	const script = `main = workflow([lambda ctx: shout(ctx.input)])`
	if err := os.WriteFile(filepath.Join(folder, "greet.star"), []byte(script), 0o600); err != nil {
		log.Panic(err)
	}
	store := journal.New(filepath.Join(folder, "store"))
	defer store.Close()

	const token = "read-this-from-the-environment"
	s, err := server.New(server.Config{
		Folder:  folder,
		Store:   store,
		Token:   token,
		Options: []starflow.Option{starflow.Func("shout", strings.ToUpper)},
	})
	if err != nil {
		log.Panic(err)
	}
	defer func() { _ = s.Shutdown(context.Background()) }() // Its context never ends.
	mux := http.NewServeMux()
	mux.Handle("/flows/", http.StripPrefix("/flows", s))

	body := strings.NewReader(`{"workflow": "greet", "input": "hello"}`)
	request := httptest.NewRequest(http.MethodPost, "http://localhost/flows/api/runs?wait=30s", body)
	request.Header.Set("Authorization", "Bearer "+token)
	reply := httptest.NewRecorder()
	mux.ServeHTTP(reply, request)
	var result struct{ Status, Output string }
	err = json.NewDecoder(reply.Body).Decode(&result)
	fmt.Println(result.Status, result.Output, err)
	// Output: completed HELLO <nil>
}
