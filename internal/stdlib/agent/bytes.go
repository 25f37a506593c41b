package agent

import (
	"fmt"
	"unicode/utf8"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/internal/stdlib/model"
	"github.com/starflow-lang/starflow/lang/value"
)

// PromptText returns data, which may be nil, as a prompt shows it. It refuses
// bytes, at any depth. what names the data for the user.
func PromptText(v starlark.Value, what string) (string, error) {
	if err := CheckNoBytes(v, what); err != nil {
		return "", err
	}
	return value.Text(v), nil
}

// CheckNoBytes returns the error that [PromptText] would.
func CheckNoBytes(v starlark.Value, what string) error {
	found := false
	replaceBytes(v, func(data starlark.Bytes) starlark.Value {
		found = true
		return data
	})
	if !found {
		return nil
	}
	return engine.Fail(engine.Permanent, fmt.Errorf("%s holds bytes, which cannot go into a prompt: "+
		"give an image or a PDF in attachments = […], and turn text into a string with str()", what))
}

// replaceBytes returns a copy of v, which is not cyclic, with something else for each bytes value.
func replaceBytes(v starlark.Value, replace func(starlark.Bytes) starlark.Value) starlark.Value {
	if data, ok := v.(starlark.Bytes); ok {
		return replace(data)
	}
	sameKey := func(key starlark.Value) starlark.Value { return key }
	return value.MapParts(v, sameKey, func(part starlark.Value) starlark.Value { return replaceBytes(part, replace) })
}

// resultMessage returns what a function's result tells the model. Its images
// and PDFs become attachments, and other bytes that are not text are left out.
func resultMessage(result starlark.Value) model.Message {
	var message model.Message
	result = replaceBytes(result, func(data starlark.Bytes) starlark.Value {
		if attachment, err := model.NewAttachment([]byte(data)); err == nil {
			message.Attachments = append(message.Attachments, attachment)
			return starlark.String("[" + attachment.MediaType + ", attached]")
		}
		if utf8.ValidString(string(data)) {
			return starlark.String(data)
		}
		return starlark.String(fmt.Sprintf("[%d bytes, left out]", len(data)))
	})
	message.Content = value.Text(result)
	return message
}
