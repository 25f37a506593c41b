package agent

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/internal/stdlib/model"
)

// note adds to the transcript of the task, and to its memory.
func (s *session) note(note *engine.Note) {
	s.memory.keep(note)
	if s.env.Attempt != nil {
		s.env.Attempt.Note(note)
	}
}

// noteOpening notes what the first request of a conversation says, or the texts to embed.
func (s *session) noteOpening() {
	for i := range s.request.Messages {
		s.note(noteOf(&s.request.Messages[i]))
	}
	if len(s.request.Embed) > 0 {
		s.note(&engine.Note{Role: string(model.User), Text: strings.Join(s.request.Embed, "\n")})
	}
}

// noteReply returns the note for what came of a request.
func (s *session) noteReply(server *server, reply *model.Reply) *engine.Note {
	note := noteOf(&reply.Message)
	note.Role = string(model.Assistant)
	note.Name = s.env.Secrets.Mask(reply.Name(server.name))
	if note.Text != "" {
		s.memory.LastReply = note.Text
	}
	return note
}

// recall returns what an earlier attempt got under a key, if there is that.
func (s *session) recall(key string) (reply model.Reply, found bool, err error) {
	kept := s.memory.kept[key]
	if kept == nil || s.agent.Tools.HoldState {
		return reply, false, nil
	}
	reply, found = replyIn(kept)
	if !found || reply.Role == model.Assistant && !s.isUsable(&reply) {
		s.memory.spoil(kept.Sample)
		return reply, false, nil
	}
	s.memory.use(kept.Sample)
	// The attempt takes over the effects of the earlier one.
	if err := s.beginEffect(); err != nil {
		return reply, false, err
	}
	shown := noteOf(&reply.Message)
	shown.Text = kept.Text
	shown.Name = kept.Name
	shown.From = "earlier attempt"
	s.note(shown)
	if reply.Role == model.Assistant {
		s.memory.LastReply = cmp.Or(kept.Text, s.memory.LastReply)
		s.replies = append(s.replies, kept)
	}
	return reply, true, nil
}

// callTool returns the result of one of the calls that the last reply asked for.
func (s *session) callTool(tools offer, index int, call model.ToolCall) (model.Message, error) {
	key := s.key + "/" + strconv.Itoa(index)
	result, found, err := s.recall(key)
	if found || err != nil {
		result.ToolCallID = call.ID
		return result.Message, err
	}
	result.Message, err = tools.answer(s.thread, call)
	if err != nil {
		return model.Message{}, err
	}
	result.Content = s.env.Secrets.Mask(result.Content)
	note := noteOf(&result.Message)
	note.Name = call.Name
	note.Key = key
	note.State = stateOf(&result)
	s.note(note)
	return result.Message, nil
}
