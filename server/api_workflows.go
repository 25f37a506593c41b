package server

import (
	"encoding/json"
	"fmt"
	"net/http"
	"time"
)

type workflowView struct {
	Name         string         `json:"name"`
	File         string         `json:"file"`
	Description  string         `json:"description"`
	Error        string         `json:"error,omitempty"`
	Params       []paramView    `json:"params"`
	Schedules    []scheduleView `json:"schedules"`
	Webhook      bool           `json:"webhook"`
	Paused       bool           `json:"paused"`
	TriggerError string         `json:"trigger_error,omitempty"`
}

type paramView struct {
	Name     string            `json:"name"`
	Type     string            `json:"type"`
	Help     string            `json:"help"`
	Required bool              `json:"required"`
	Default  json.RawMessage   `json:"default"`
	Choices  []json.RawMessage `json:"choices,omitempty"`
}

type scheduleView struct {
	Cron    string      `json:"cron"`
	Zone    string      `json:"tz"`
	CatchUp string      `json:"catch_up"`
	Next    []time.Time `json:"next"`
}

// viewWorkflow takes nil for a workflow that has not loaded yet.
func (s *Server) viewWorkflow(w *workflow, v *version) workflowView {
	view := workflowView{Name: w.name, File: w.files[0], Params: []paramView{}, Schedules: []scheduleView{}}
	view.Paused, view.TriggerError = s.scheduler.state(w.name)
	if v == nil {
		view.Error = "it is still loading"
		return view
	}
	if v.err != nil {
		view.Error = v.err.Error()
	}
	view.Description = v.description
	view.Webhook = len(v.hookKeys) > 0
	for _, p := range v.params {
		param := paramView{Name: p.Name, Type: p.Type, Help: p.Help, Required: p.Required, Default: asJSON(p.Default)}
		for _, choice := range p.Choices {
			param.Choices = append(param.Choices, asJSON(choice))
		}
		view.Params = append(view.Params, param)
	}
	for _, one := range v.schedules {
		const shown = 3
		next := one.upcoming(time.Now(), shown)
		view.Schedules = append(view.Schedules, scheduleView{one.Cron, one.Zone, one.CatchUp, next})
	}
	return view
}

// asJSON gives a duration, and what JSON cannot hold, as text.
func asJSON(value any) json.RawMessage {
	encoded, err := json.Marshal(value)
	if _, isDuration := value.(time.Duration); isDuration || err != nil {
		encoded, _ = json.Marshal(fmt.Sprint(value)) // Text always encodes.
	}
	return encoded
}

// getWorkflows gives a script that is slow to load as it last was.
func (s *Server) getWorkflows(w http.ResponseWriter, _ *http.Request) error {
	const patience = time.Second
	workflows := s.catalog.scan()
	for _, flow := range workflows {
		flow.refreshInBackground()
	}
	tooLate := time.After(patience)
	isLate := false
	views := []workflowView{}
	for _, flow := range workflows {
		for next := flow.inspected.next(); !isLate && flow.upToDate() == nil; next = flow.inspected.next() {
			flow.refreshInBackground()
			select {
			case <-next:
			case <-tooLate:
				isLate = true
			}
		}
		if v := flow.latest.Load(); v == nil || !v.isLibrary {
			views = append(views, s.viewWorkflow(flow, v))
		}
	}
	return reply(w, http.StatusOK, map[string][]workflowView{"workflows": views})
}

func (s *Server) getWorkflow(w http.ResponseWriter, r *http.Request) error {
	flow, v, err := s.catalog.find(r.PathValue("name"))
	if err != nil {
		return err
	}
	return reply(w, http.StatusOK, s.viewWorkflow(flow, v))
}

func (s *Server) setPaused(paused bool) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		flow, v, err := s.catalog.find(r.PathValue("name"))
		if err == nil {
			err = s.scheduler.pause(flow.name, paused)
		}
		if err != nil {
			return err
		}
		return reply(w, http.StatusOK, s.viewWorkflow(flow, v))
	}
}
