package lsp

// These are the parts of version 3.17 of the protocol that the server uses.

// A position counts lines from 0, and the characters of a line in units of UTF-16.
type position struct {
	Line      int `json:"line"`
	Character int `json:"character"`
}

type textRange struct {
	Start position `json:"start"`
	End   position `json:"end"`
}

type location struct {
	URI   string    `json:"uri"`
	Range textRange `json:"range"`
}

type textEdit struct {
	Range   textRange `json:"range"`
	NewText string    `json:"newText"`
}

type markup struct {
	Kind  string `json:"kind"`
	Value string `json:"value"`
}

func markdown(text string) *markup {
	if text == "" {
		return nil
	}
	return &markup{Kind: "markdown", Value: text}
}

// params holds the parameters of any of the methods.
type params struct {
	RootURI          string `json:"rootUri"`
	WorkspaceFolders []struct {
		URI string `json:"uri"`
	} `json:"workspaceFolders"`

	TextDocument struct {
		URI     string `json:"uri"`
		Version int    `json:"version"`
		Text    string `json:"text"`
	} `json:"textDocument"`
	ContentChanges []struct {
		Range *textRange `json:"range"`
		Text  string     `json:"text"`
	} `json:"contentChanges"`
	Position position `json:"position"`
}

const initializeResult = `{
	"serverInfo": {"name": "starflow"},
	"capabilities": {
		"textDocumentSync": {"openClose": true, "change": 2, "save": true},
		"completionProvider": {"triggerCharacters": [".", "{"]},
		"signatureHelpProvider": {"triggerCharacters": ["(", ","]},
		"hoverProvider": true,
		"definitionProvider": true,
		"documentSymbolProvider": true,
		"documentFormattingProvider": true
	}
}`

const (
	codeNotInitialized = -32002
	codeRequestFailed  = -32803
)

type severity int

const (
	severityError severity = iota + 1
	severityWarning
	severityInformation
)

type diagnostic struct {
	Range    textRange `json:"range"`
	Severity severity  `json:"severity"`
	Source   string    `json:"source"`
	Message  string    `json:"message"`
}

type publication struct {
	URI         string       `json:"uri"`
	Version     int          `json:"version"`
	Diagnostics []diagnostic `json:"diagnostics"`
}

type itemKind int

const (
	itemFunction itemKind = 3
	itemField    itemKind = 5
	itemVariable itemKind = 6
	itemModule   itemKind = 9
	itemProperty itemKind = 10
	itemKeyword  itemKind = 14
)

type completionItem struct {
	Label         string   `json:"label"`
	Kind          itemKind `json:"kind"`
	Detail        string   `json:"detail,omitempty"`
	Documentation *markup  `json:"documentation,omitempty"`
	SortText      string   `json:"sortText"`
	TextEdit      textEdit `json:"textEdit"`
}

type hover struct {
	Contents *markup   `json:"contents"`
	Range    textRange `json:"range"`
}

type signatureHelp struct {
	Signatures      []signature `json:"signatures"`
	ActiveParameter int         `json:"activeParameter"`
}

type signature struct {
	Label         string               `json:"label"`
	Documentation *markup              `json:"documentation,omitempty"`
	Parameters    []signatureParameter `json:"parameters"`
}

type signatureParameter struct {
	Label         [2]int  `json:"label"` // where it starts and ends in the signature's label
	Documentation *markup `json:"documentation,omitempty"`
}

const (
	symbolFunction = 12
	symbolVariable = 13
)

type documentSymbol struct {
	Name           string    `json:"name"`
	Detail         string    `json:"detail,omitempty"`
	Kind           int       `json:"kind"`
	Range          textRange `json:"range"`
	SelectionRange textRange `json:"selectionRange"`
}
