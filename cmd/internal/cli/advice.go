package cli

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/starflow-lang/starflow"
	"github.com/starflow-lang/starflow/cmd/internal/tty"
)

// HowToAnswer lists the first few questions that a run waits on, each with the
// commands of program that answer it. more follows the count of the rest.
func HowToAnswer(program string, waiting []starflow.Question, more string) string {
	const most = 10
	var b strings.Builder
	for i, question := range waiting {
		if i == most {
			fmt.Fprintf(&b, "… and %d more%s\n", len(waiting)-most, more)
			break
		}
		arguments := question.RunID
		if len(waiting) > 1 {
			arguments += " " + ShellWord(question.Path)
		}
		fmt.Fprintf(&b, "%s: %s\n  %s approve %s\n  %[3]s reject %[4]s\n", tty.OneLine(question.Path), question.Message, program, arguments)
	}
	return b.String()
}

// ShellWord quotes text, if it needs that, for a command that a user may paste.
func ShellWord(text string) string {
	if plain, _ := regexp.MatchString(`^\w[\w./-]*$`, text); plain {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
