package repl

import (
	"bufio"
	"reflect"

	"github.com/peterh/liner"
)

// The prompt needs two of liner's private fields, for which liner has no setting.
// A host may build with a version of liner in which they have changed, so the
// prompt checks them first, and does without line editing if they have.
const (
	readerField = "r"
	widthField  = "columns"
)

// linerHasKnownFields must be true before the other functions of this file are called.
func linerHasKnownFields() bool {
	return linerHasField[*bufio.Reader](readerField) && linerHasField[int](widthField)
}

func linerHasField[T any](name string) bool {
	field, found := reflect.TypeFor[liner.State]().FieldByName(name)
	return found && field.Type == reflect.TypeFor[T]()
}

// editorReader returns the reader from which editor takes its keys.
func editorReader(editor *liner.State) *bufio.Reader {
	return *privateField[*bufio.Reader](editor, readerField)
}

// setEditorWidth replaces the width of the terminal that editor last measured.
func setEditorWidth(editor *liner.State, width int) {
	*privateField[int](editor, widthField) = width
}

func privateField[T any](editor *liner.State, name string) *T {
	field := reflect.ValueOf(editor).Elem().FieldByName(name)
	return (*T)(field.Addr().UnsafePointer())
}
