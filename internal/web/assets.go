// Package web holds the pages: those of the server, and the report of one run.
//
// The pages are plain JavaScript and CSS, in assets/. The page of a run asks a
// source for four things: a summary, a window of tasks, one task, and a timeline.
// On the server that source is [NewRunAPI]. In a report it is report.js, which
// answers from data inside the file. Run data reaches a page only as text nodes.
package web

import (
	"embed"
	"strings"
)

//go:embed assets
var assets embed.FS

// runScripts make up the page of a run, on the server and in a report.
var runScripts = []string{"dom.js", "format.js", "view.js", "graph.js", "timeline.js", "tasks.js", "detail.js", "run.js"}

// asset joins the files with these names.
func asset(names ...string) string {
	var joined strings.Builder
	for _, name := range names {
		text, err := assets.ReadFile("assets/" + name)
		if err != nil {
			panic(err) // The names are constants.
		}
		joined.Write(text)
	}
	// A browser hashes the text after it has turned CRLF, as a checkout may have, into LF.
	return strings.ReplaceAll(joined.String(), "\r", "")
}

func script(names ...string) string {
	return "\"use strict\";\n" + asset(runScripts...) + asset(names...)
}

func style() string { return asset("base.css", "run.css") }
