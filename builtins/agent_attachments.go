package builtins

import (
	"fmt"
	"path/filepath"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/internal/stdlib/model"
	"github.com/starflow-lang/starflow/lang/expr"
	"github.com/starflow-lang/starflow/lang/script"
	"github.com/starflow-lang/starflow/lang/value"
)

// An attachmentSource is one of a task's attachments: a template, or else bytes.
type attachmentSource struct {
	template *expr.Template
	data     starlark.Bytes
}

// attachmentsArg reads a task's attachments, and notes the variables that they name.
func (a *agentCall) attachmentsArg(args *script.Args) {
	if !args.Has("attachments") {
		return
	}
	for _, v := range elements(args.Value("attachments")) {
		switch v := v.(type) {
		case starlark.Bytes:
			_, err := model.NewAttachment([]byte(v))
			args.Reject("attachments", err)
			a.attachments = append(a.attachments, attachmentSource{data: v})
		case starlark.String:
			if template := a.parseTemplate(args, "attachments", string(v)); template != nil {
				a.attachments = append(a.attachments, attachmentSource{template: template})
			}
		default:
			args.Reject("attachments", fmt.Errorf("got %s, want a path or bytes", v.Type()))
		}
	}
}

// renderAttachments returns the paths and the bytes that a call attaches.
func (a *agentCall) renderAttachments(c *engine.Call) ([]starlark.Value, error) {
	var rendered []starlark.Value
	for _, source := range a.attachments {
		values, err := source.render(c)
		if err != nil {
			return nil, fmt.Errorf("attachments: %w", err)
		}
		rendered = append(rendered, values...)
	}
	return rendered, nil
}

func (s attachmentSource) render(c *engine.Call) ([]starlark.Value, error) {
	if s.template == nil {
		return []starlark.Value{s.data}, nil
	}
	parts := s.template.Parts()
	switch {
	case len(parts) == 1 && parts[0].Placeholder != nil: // It may give bytes, or a list.
		v, err := parts[0].Placeholder.EvalStrict(c)
		if err != nil {
			return nil, err
		}
		return elements(v), nil
	case len(parts) > 1 && parts[0].Placeholder == nil: // Data may not lead out of the folder.
		folder, rest, err := s.template.RenderPath(c)
		return []starlark.Value{starlark.String(filepath.Join(folder, rest))}, err
	}
	path, err := s.template.RenderStrict(c)
	return []starlark.Value{starlark.String(path)}, err
}

// loadAttachments reads each of some paths and bytes.
func (r *runner) loadAttachments(given []starlark.Value) ([]model.Attachment, error) {
	var attachments []model.Attachment
	for i, v := range given {
		data, err := r.attachedData(v)
		if err != nil {
			return nil, fmt.Errorf("attachments: %w", err)
		}
		attachment, err := model.NewAttachment(data)
		if err != nil {
			name := fmt.Sprint("item ", i)
			if path, ok := v.(starlark.String); ok {
				name = value.Repr(path)
			}
			return nil, engine.Fail(engine.Permanent, fmt.Errorf("attachments: %s: %w", name, err))
		}
		attachments = append(attachments, attachment)
	}
	return attachments, nil
}

func (r *runner) attachedData(v starlark.Value) (data []byte, err error) {
	switch v := v.(type) {
	case starlark.Bytes:
		return []byte(v), nil
	case starlark.String:
		r.env.WillRead(string(v))
		r.thread.Blocking(func() {
			data, err = r.env.Files.ReadUntil(r.thread.Context(), string(v), model.MaxAttachment)
		})
		return data, err
	}
	return nil, fmt.Errorf("got %s, want a path or bytes", v.Type())
}
