package web

import (
	"bytes"
	"net/http"
	"time"
)

// App returns the server's pages, which hold no data and check no token. It serves
// one document, and under the query ?script and ?style that document's two files,
// so that it needs one route and no inline code. All its addresses are relative.
func App() http.Handler {
	const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"form-action 'none'; base-uri 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
	files := map[string]file{
		"":       newFile("text/html", asset("app.html")),
		"script": newFile("text/javascript", script("api.js", "forms.js", "workflows.js", "runs.js", "live.js", "app.js")),
		"style":  newFile("text/css", style()+asset("app.css")),
		"icon":   newFile("image/svg+xml", asset("icon.svg")),
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		f, isFile := files[r.URL.RawQuery]
		if !isFile {
			f = files[""]
		}
		w.Header().Set("Content-Type", f.kind+"; charset=utf-8")
		w.Header().Set("Content-Security-Policy", policy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "private, no-cache")
		w.Header().Set("ETag", f.tag)
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(f.text))
	})
}

type file struct {
	kind string
	text []byte
	tag  string
}

func newFile(kind, text string) file {
	return file{kind: kind, text: []byte(text), tag: `"` + hash(text) + `"`}
}
