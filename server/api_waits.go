package server

import (
	"encoding/json"
	"net/http"

	"github.com/starflow-lang/starflow/engine/journal"
)

func (s *Server) getQuestions(w http.ResponseWriter, r *http.Request) error {
	const usualLimit = 200
	limit, err := limitOf(r, usualLimit)
	if err != nil {
		return err
	}
	questions, err := s.store.Questions(limit)
	if err != nil {
		return err
	}
	for i := range questions {
		s.nameWorkflow(&questions[i])
	}
	return reply(w, http.StatusOK, map[string][]journal.Wait{"questions": orEmpty(questions)})
}

// nameWorkflow puts the name that the server has for a wait's workflow in place of the script's own.
func (s *Server) nameWorkflow(wait *journal.Wait) {
	if run, err := s.store.Get(wait.RunID); err == nil {
		wait.Workflow = stem(run.Script)
	}
}

func (s *Server) postAnswer(w http.ResponseWriter, r *http.Request) error {
	var request struct {
		Path     string          `json:"path"`
		Approved *bool           `json:"approved"`
		Comment  string          `json:"comment"`
		Value    json.RawMessage `json:"value"`
	}
	err := readJSON(w, r, &request)
	if err != nil {
		return err
	}
	runID := r.PathValue("id")
	by := callerOf(r).Name
	var answered journal.Wait
	switch {
	case (request.Approved == nil) == (request.Value == nil):
		return refuse(http.StatusBadRequest, "want either approved, for an approval, or value, for an ask")
	case request.Value != nil:
		answered, err = s.store.Answer(runID, request.Path, by, request.Value)
	case *request.Approved:
		answered, err = s.store.Approve(runID, request.Path, by, request.Comment)
	default:
		answered, err = s.store.Reject(runID, request.Path, by, request.Comment)
	}
	if err != nil {
		return err
	}
	s.runner.wakeNow()
	s.nameWorkflow(&answered)
	return reply(w, http.StatusOK, answered)
}

func (s *Server) postSignal(w http.ResponseWriter, r *http.Request) error {
	name := r.PathValue("name")
	if len(name) > journal.MaxSignalName {
		return refuse(http.StatusRequestEntityTooLarge, "a signal's name may have %d bytes", journal.MaxSignalName)
	}
	value, err := readBody(w, r)
	if err != nil {
		return err
	}
	if len(value) > 0 && !json.Valid(value) {
		value, _ = json.Marshal(string(value)) // Text always encodes.
	}
	released, err := s.store.Signal(r.PathValue("id"), name, callerOf(r).Name, value)
	if err != nil {
		return err
	}
	s.runner.wakeNow()
	return reply(w, http.StatusOK, map[string]bool{"released": released})
}
