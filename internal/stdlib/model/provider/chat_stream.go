package provider

import (
	"cmp"
	"encoding/json"
	"strings"
)

// A chatStream adds up the chunks of a chat completion.
type chatStream struct {
	reply              chatReply
	choice             chatChoice
	text               strings.Builder
	reasoning, thought strings.Builder // from the fields reasoning and reasoning_content
	callAt             map[int]int     // from a call's index in the chunks to its place in the message
}

type chatChunk struct {
	Choices []struct {
		Index int
		Delta struct {
			Content   json.RawMessage
			Refusal   string
			ToolCalls []chatCallDelta `json:"tool_calls"`
			chatReasoning
		}
		FinishReason string `json:"finish_reason"`
		Error        *serverError
	}
	Usage       *chatUsage
	Fingerprint string `json:"system_fingerprint"`
	Error       *serverError
}

type chatCallDelta struct {
	Index int
	chatCall
}

func (chatProtocol) newStream() stream { return &chatStream{callAt: map[int]int{}} }

func (s *chatStream) add(data []byte) (string, error) {
	var chunk chatChunk
	if err := parseBody(data, &chunk, "a stream of chat completions"); err != nil {
		return "", err
	}
	if chunk.Error != nil {
		return "", chunk.Error
	}
	if chunk.Usage != nil {
		s.reply.Usage = *chunk.Usage
	}
	s.reply.Fingerprint = cmp.Or(chunk.Fingerprint, s.reply.Fingerprint)
	if len(chunk.Choices) == 0 || chunk.Choices[0].Index > 0 {
		return "", nil
	}
	choice := chunk.Choices[0]
	if choice.Error != nil {
		return "", choice.Error
	}
	s.choice.FinishReason = cmp.Or(choice.FinishReason, s.choice.FinishReason)
	message := &s.choice.Message
	message.Refusal += choice.Delta.Refusal
	message.ReasoningDetails = append(message.ReasoningDetails, choice.Delta.ReasoningDetails...)
	s.reasoning.WriteString(choice.Delta.Reasoning)
	s.thought.WriteString(choice.Delta.ReasoningContent)
	for _, delta := range choice.Delta.ToolCalls {
		s.addToCall(delta)
	}
	text := chatText(choice.Delta.Content)
	s.text.WriteString(text)
	return text, nil
}

func (s *chatStream) addToCall(delta chatCallDelta) {
	message := &s.choice.Message
	at, begun := s.callAt[delta.Index]
	// Gemini sends each call whole, and all under one index.
	isAnother := begun && delta.Function.Name != "" && (delta.ID == "" || delta.ID != message.ToolCalls[at].ID)
	if !begun || isAnother {
		s.callAt[delta.Index] = len(message.ToolCalls)
		message.ToolCalls = append(message.ToolCalls, delta.chatCall)
		return
	}
	message.ToolCalls[at].Function.Arguments += delta.Function.Arguments
}

func (s *chatStream) whole() []byte {
	if s.choice.FinishReason == "" {
		return nil
	}
	s.choice.Message.Content = toJSON(s.text.String())
	s.choice.Message.Reasoning = s.reasoning.String()
	s.choice.Message.ReasoningContent = s.thought.String()
	s.reply.Choices = []chatChoice{s.choice}
	return toJSON(s.reply)
}
