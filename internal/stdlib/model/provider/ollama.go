package provider

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/internal/stdlib/model"
)

// checkWholePromptRead returns an error if a server counted too few tokens to
// have read all of a prompt. Ollama drops the start of one that passes its
// context, keeps about half a context, and says nothing.
func checkWholePromptRead(messages []model.Message, counted int) error {
	// No context is so small that a prompt of fewer tokens passes it.
	const smallestContext = 512
	least := 0
	for _, m := range messages {
		least += fewestTokens(m.Content)
	}
	if counted == 0 || least < smallestContext || counted >= least {
		return nil
	}
	return engine.Fail(engine.Permanent, fmt.Errorf("the server read %d tokens of a prompt that has at least %d, "+
		"and dropped the rest: send less, or give Ollama a larger context with OLLAMA_CONTEXT_LENGTH", counted, least))
}

// fewestTokens returns a count that no tokenizer is likely to get below. Each
// word or number takes a token, and a very long one takes more.
func fewestTokens(text string) int {
	const longestToken = 16 // bytes
	separates := func(r rune) bool { return !unicode.In(r, unicode.Letter, unicode.Digit, unicode.Mark) }
	tokens := 0
	for word := range strings.FieldsFuncSeq(text, separates) {
		tokens += 1 + len(word)/longestToken
	}
	return tokens * 9 / 10 // A few tokens span two words, as in "don't".
}
