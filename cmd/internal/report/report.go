// Package report turns a recorded run into one self-contained web page.
//
// The page holds the run as JSON, and its script shows a part of it at a time,
// always as text nodes. Its content security policy lets nothing else run or load.
package report

import (
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"encoding/json"
	"html"
	"io"
	"strings"

	"github.com/starflow-lang/starflow/engine/journal"
)

var (
	//go:embed page.html
	pageHTML string
	//go:embed page.css
	pageCSS string
	//go:embed page.js
	pageJS string
	//go:embed graph.js
	graphJS string
	//go:embed timeline.js
	timelineJS string
	//go:embed tasks.js
	tasksJS string
)

// Write writes the page for a run.
func Write(w io.Writer, history *journal.History) error {
	// Marshal escapes < and >, so no text can end the script element.
	data, err := json.Marshal(newPageData(history))
	if err != nil {
		return err
	}
	// A browser hashes the text after it has turned CRLF, as a checkout may have, into LF.
	style := strings.ReplaceAll(pageCSS, "\r", "")
	script := strings.ReplaceAll(pageJS+graphJS+timelineJS+tasksJS, "\r", "")
	title := history.Workflow + " " + string(history.Status) + " · " + history.ID
	placeholders := strings.NewReplacer(
		"{{title}}", html.EscapeString(title),
		"{{data}}", string(data),
		"{{style}}", style,
		"{{style hash}}", hash(style),
		"{{script}}", script,
		"{{script hash}}", hash(script),
	)
	_, err = placeholders.WriteString(w, pageHTML)
	return err
}

func hash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return base64.StdEncoding.EncodeToString(sum[:])
}
