package journal

import (
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/engine"
)

// A change to a file that the run has read is an edit, unless the run made it.
// It counts as the run's own if it happens during a write or a command that names
// the file or its folder. Once a loop is done with a file, any effect may make it.

// An ownChange is the state in which the run left a file.
type ownChange struct {
	stamp    string
	digest   string // "" unless it was taken
	name     datum
	position int // of its record
}

// A watch follows the files that a run has read. It is safe for concurrent use.
type watch struct {
	files  engine.FileLook
	values *encoder

	anyFile   atomic.Bool
	anyEffect atomic.Bool

	mu     sync.Mutex
	all    []*watchedFile
	byName map[string]*watchedFile
	byWord map[string][]*watchedFile // by the file's base name, and by its folder
}

type watchedFile struct {
	name    string
	stamp   string // as it was last seen
	isInput bool   // the top level read it
	readers int    // the loops that are reading it
	writers int    // the calls under way that have named it
	changed bool   // by the run
	edited  bool   // by someone else, so that no later change counts as the run's

	// These are as a loop last opened it.
	openedStamp, openedDigest string

	// digest is that of the contents, until the stamp can be trusted.
	digest    string
	trustedAt time.Time
}

// distrustStamp has the file's contents compared for a while. A file system's clock
// is coarse, so two writes in quick succession can leave the same stamp.
func (f *watchedFile) distrustStamp(digest string) {
	const longestTick = 20 * time.Millisecond
	f.digest = digest
	f.trustedAt = time.Now().Add(longestTick)
}

// hasChanged reports whether the file has changed since the last call.
func (f *watchedFile) hasChanged(files engine.FileLook) bool {
	isTrusted := time.Now().After(f.trustedAt)
	stamp := files.Stamp(f.name)
	changed := stamp != f.stamp || f.digest != "" && f.digest != digestOrNothing(files, f.name)
	f.stamp = stamp
	if changed || isTrusted {
		f.digest = ""
	}
	return changed
}

// add must be called with mu held.
func (w *watch) add(name, digest string) *watchedFile {
	if w.byName == nil {
		w.byName = map[string]*watchedFile{}
		w.byWord = map[string][]*watchedFile{}
	}
	file := &watchedFile{name: name, stamp: w.files.Stamp(name)}
	file.openedStamp = file.stamp
	file.openedDigest = digest
	file.distrustStamp(digest)
	w.all = append(w.all, file)
	w.byName[name] = file
	slashed := filepath.ToSlash(name)
	for _, text := range []string{slashed, path.Dir(slashed)} {
		if words := wordsOf(text); len(words) > 0 && text != "." {
			word := path.Base(words[len(words)-1])
			w.byWord[word] = append(w.byWord[word], file)
		}
	}
	w.anyFile.Store(true)
	return file
}

// addInputs starts to follow the files that the top level read. If the top level
// had effects, it may have changed them already.
func (w *watch) addInputs(inputs []engine.FileDigest, hadEffects bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, input := range inputs {
		file := w.add(input.Name, input.Digest)
		file.isInput = true
		if hadEffects && file.hasChanged(w.files) {
			w.recordChange(file, "")
		}
	}
}

// addLoopFiles starts to follow the files that the loops of earlier processes read.
func (w *watch) addLoopFiles(files map[string]string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for name, digest := range files {
		if w.byName[name] == nil {
			w.add(name, digest)
		}
	}
}

// open notes that a loop starts to read a file. It reports whether the file has
// been written since a loop of this process last did, or since the process began.
func (w *watch) open(name, digest string) (file *watchedFile, rewritten bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	file = w.byName[name]
	if file == nil {
		file = w.add(name, digest)
	} else {
		w.look(file)
	}
	file.readers++
	rewritten = file.stamp != file.openedStamp || digest != file.openedDigest
	file.openedStamp = file.stamp
	file.openedDigest = digest
	file.distrustStamp(digest)
	return file, rewritten
}

// close notes that a loop is done with a file.
func (w *watch) close(file *watchedFile) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.look(file)
	file.readers--
}

// look must be called with mu held. It finds out whether a file has changed, and by whom.
func (w *watch) look(file *watchedFile) {
	if !file.hasChanged(w.files) {
		return
	}
	isDoneWith := file.readers == 0 && !file.isInput
	if !file.edited && (file.writers > 0 || isDoneWith && w.anyEffect.Load()) {
		w.recordChange(file, "")
	} else {
		file.edited = true
	}
}

func (w *watch) recordChange(file *watchedFile, digest string) {
	file.changed = true
	name := w.values.datum(new([]byte), starlark.String(file.name))
	w.values.log.add(recordOwnChange, record(nil).text(file.stamp).text(digest).datum(name))
}

// beginWrites is called before each effect that may write. It adds the files that the effect names to those of its call.
func (w *watch) beginWrites(named []*watchedFile, targets []string) []*watchedFile {
	if !w.anyFile.Load() {
		return named
	}
	w.anyEffect.Store(true)
	for _, target := range targets {
		words := wordsOf(filepath.ToSlash(target))
		w.mu.Lock()
		for _, word := range words {
			for _, file := range w.namedBy(word) {
				if !slices.Contains(named, file) {
					w.look(file)
					file.writers++
					named = append(named, file)
				}
			}
		}
		w.mu.Unlock()
	}
	return named
}

// endWrites is called once the call that named these files has ended.
func (w *watch) endWrites(named []*watchedFile) {
	if len(named) == 0 {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, file := range named {
		w.look(file)
		file.writers--
	}
}

// wordsOf splits a path or a command where a shell would.
func wordsOf(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(" \t\n'\"<>|;&()=", r) })
}

// namedBy must be called with mu held. It returns the files that a word may stand for.
func (w *watch) namedBy(word string) []*watchedFile {
	base := path.Base(word)
	if !strings.ContainsAny(base, "*?") {
		return w.byWord[base]
	}
	var matching []*watchedFile
	for _, file := range w.all {
		if matches, _ := path.Match(base, filepath.Base(file.name)); matches {
			matching = append(matching, file)
		}
	}
	return matching
}

// review looks at each file once more when no strand is running, and records the
// digest of those that the run changed.
func (w *watch) review() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, file := range w.all {
		w.look(file)
		if file.changed && !file.edited {
			w.recordChange(file, digestOrNothing(w.files, file.name))
		}
	}
}

// digestOrNothing returns a file's digest, or "" if it cannot be read.
func digestOrNothing(files engine.FileLook, name string) string {
	digest, _ := files.Digest(name)
	return digest
}
