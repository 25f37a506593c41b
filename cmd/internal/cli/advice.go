package cli

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/starflow-lang/starflow"
	"github.com/starflow-lang/starflow/cmd/internal/tty"
)

// HowToAnswer lists the first few questions that a run waits on, each with the
// commands of program that answer it. If there are more, howToList follows their count.
func HowToAnswer(program string, waiting []starflow.Question, howToList string) string {
	const maxQuestions = 10
	var b strings.Builder
	for _, question := range waiting[:min(len(waiting), maxQuestions)] {
		arguments := question.RunID
		if len(waiting) > 1 {
			arguments += " " + ShellWord(question.Path)
		}
		fmt.Fprintf(&b, "%s: %s\n", tty.OneLine(question.Path), question.Message)
		fmt.Fprintf(&b, "  %s approve %s\n", program, arguments)
		fmt.Fprintf(&b, "  %s reject %s\n", program, arguments)
	}
	if len(waiting) > maxQuestions {
		fmt.Fprintf(&b, "… and %d more%s\n", len(waiting)-maxQuestions, howToList)
	}
	return b.String()
}

// ShellWord quotes text, if it needs that, for a command that a user may paste.
func ShellWord(text string) string {
	plain, _ := regexp.MatchString(`^\w[\w./-]*$`, text)
	if plain {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
