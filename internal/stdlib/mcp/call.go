package mcp

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/internal/stdlib/model"
	"github.com/starflow-lang/starflow/lang/script"
)

const inDoubt = "may or may not have taken effect"

// Call calls a tool once, with a JSON object of arguments, and returns the text
// and the attachments of its result. A fault of the call, or the server's death
// during it, is Transient.
func (s *Server) Call(t *script.Thread, name, arguments string) (model.Message, error) {
	if !strings.HasPrefix(arguments, "{") || !json.Valid([]byte(arguments)) {
		return model.Message{}, engine.Fail(engine.Rejected, errors.New("the arguments are not a JSON object"))
	}
	params := &sdk.CallToolParams{Name: name, Arguments: json.RawMessage(arguments)}
	var result *sdk.CallToolResult
	var fault error // The model hears it, and need not know the server's command line.
	call := func(ctx context.Context, conn *connection) error {
		result, fault = s.callOn(ctx, conn, params)
		return ctx.Err()
	}
	err := s.use(t, call)
	if err == nil && errors.Is(fault, sdk.ErrSessionMissing) {
		// The server had ended the session, and so did not take the call.
		err = s.use(t, call)
	}
	switch {
	case err != nil:
		return model.Message{}, err
	case fault != nil:
		return model.Message{}, engine.Fail(engine.Transient, fault)
	case result.IsError:
		text := cmp.Or(messageOf(result).Content, "the tool failed")
		return model.Message{}, engine.Fail(engine.Transient, errors.New(text))
	}
	return messageOf(result), nil
}

// callOn makes one call. Its error is worded for the model.
func (s *Server) callOn(ctx context.Context, conn *connection, params *sdk.CallToolParams) (*sdk.CallToolResult, error) {
	limited, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	result, err := conn.session.CallTool(limited, params)
	_, answered := errors.AsType[*jsonrpc.Error](err)
	switch {
	case err == nil || ctx.Err() != nil:
		return result, err
	case limited.Err() != nil:
		return nil, fmt.Errorf("the call gave no result in %v, and %s", s.timeout, inDoubt)
	case errors.Is(err, errTooLarge):
		return nil, errTooLarge
	case conn.peer.lost(err):
		return nil, fmt.Errorf("the tool's server crashed or was lost during the call, which %s: %w",
			inDoubt, conn.end(err))
	case answered:
		return nil, err
	}
	return nil, fmt.Errorf("the call gave no usable result, and %s: %w", inDoubt, err)
}

// messageOf returns a result's text and attachments. The text names whatever cannot be passed on.
func messageOf(result *sdk.CallToolResult) model.Message {
	var message model.Message
	var parts []string
	hasContent := false
	addText := func(text string) {
		parts = append(parts, text)
		hasContent = hasContent || text != ""
	}
	addData := func(data []byte) {
		attachment, err := model.NewAttachment(data)
		if err != nil {
			addText("[content that is not text, left out]")
			return
		}
		addText("[" + attachment.MediaType + ", attached]")
		message.Attachments = append(message.Attachments, attachment)
	}
	for _, content := range result.Content {
		switch c := content.(type) {
		case *sdk.TextContent:
			addText(c.Text)
		case *sdk.ImageContent:
			addData(c.Data)
		case *sdk.ResourceLink:
			parts = append(parts, fmt.Sprintf("[resource %s at %s]", c.Name, c.URI))
		case *sdk.EmbeddedResource:
			if c.Resource != nil && c.Resource.Blob != nil {
				addData(c.Resource.Blob)
			} else if c.Resource != nil {
				addText(c.Resource.Text)
			}
		default:
			addData(nil)
		}
	}
	// Beside other content, structuredContent repeats it, and has its images as base64.
	if !hasContent && result.StructuredContent != nil {
		text, _ := json.Marshal(result.StructuredContent) // It was decoded from JSON.
		parts = append(parts, string(text))
	}
	message.Content = strings.Join(parts, "\n")
	return message
}

// withoutURL returns the cause of a failed request, whose own text has the URL's query.
func withoutURL(err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return failed.Err
	}
	return err
}
