package server

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/starflow-lang/starflow"
	"github.com/starflow-lang/starflow/engine/journal"
)

// A refusal is an error with the status of its reply.
type refusal struct {
	status int
	error
}

func (r *refusal) Unwrap() error { return r.error }

func refuse(status int, format string, args ...any) error {
	return &refusal{status, fmt.Errorf(format, args...)}
}

func statusOf(err error) int {
	if refused, ok := errors.AsType[*refusal](err); ok {
		return refused.status
	}
	_, needsChoice := errors.AsType[*journal.ChoiceError](err)
	_, isDuplicate := errors.AsType[*journal.DuplicateError](err)
	_, isLoad := errors.AsType[loadError](err)
	_, ofStore := errors.AsType[*journal.Error](err)
	switch {
	case ofStore:
		return http.StatusServiceUnavailable
	case errors.Is(err, journal.ErrNotFound):
		return http.StatusNotFound
	case needsChoice, isDuplicate, errors.Is(err, journal.ErrNotWaiting), errors.Is(err, journal.ErrRunning):
		return http.StatusConflict
	case errors.Is(err, journal.ErrTooLarge):
		return http.StatusRequestEntityTooLarge
	case errors.Is(err, journal.ErrTooMany):
		return http.StatusTooManyRequests
	case isLoad, errors.Is(err, journal.ErrBadValue), errors.Is(err, starflow.ErrRefused):
		return http.StatusUnprocessableEntity
	}
	return http.StatusInternalServerError
}

func replyError(w http.ResponseWriter, err error) {
	status := statusOf(err)
	switch status {
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", "Bearer")
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		w.Header().Set("Retry-After", "1")
	}
	_ = reply(w, status, struct { // Text always encodes.
		Error string `json:"error"`
		decision
	}{err.Error(), decisionOf(err)})
}

// reply sends body as JSON. If it returns an error, it has sent nothing.
func reply(w http.ResponseWriter, status int, body any) error {
	encoded, err := json.Marshal(body)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(append(encoded, '\n')) // The client has gone.
	return nil
}

// orEmpty returns a list that JSON does not show as null.
func orEmpty[T any](list []T) []T {
	if list == nil {
		return []T{}
	}
	return list
}

var errBodyTooLarge = refuse(http.StatusRequestEntityTooLarge, "a body may have %d bytes", maxBody)

func readBody(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	const timeLimit = 30 * time.Second
	if r.ContentLength > maxBody {
		return nil, errBodyTooLarge
	}
	control := http.NewResponseController(w)
	_ = control.SetReadDeadline(time.Now().Add(timeLimit)) // A host's own writer may not offer deadlines.
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBody))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return nil, errBodyTooLarge
	}
	if err != nil {
		return nil, refuse(http.StatusBadRequest, "cannot read the body: %w", err)
	}
	_ = control.SetReadDeadline(time.Time{})
	return body, nil
}

// readJSON fills in target from the body. No body leaves it as it is.
func readJSON(w http.ResponseWriter, r *http.Request, target any) error {
	body, err := readBody(w, r)
	if err != nil || len(bytes.TrimSpace(body)) == 0 {
		return err
	}
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	err = decoder.Decode(target)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && mismatch.Field != "" {
		return refuse(http.StatusBadRequest, "the body's %s cannot be a JSON %s", mismatch.Field, mismatch.Value)
	}
	if err != nil {
		return refuse(http.StatusBadRequest, "the body is not the JSON object that api/openapi.json describes: %w", err)
	}
	if len(bytes.TrimSpace(body[decoder.InputOffset():])) > 0 {
		return refuse(http.StatusBadRequest, "the body has text after its JSON object")
	}
	return nil
}

// limitOf returns the parameter limit of a request for a list.
func limitOf(r *http.Request, usual int) (int, error) {
	const most = 500
	text := r.URL.Query().Get("limit")
	if text == "" {
		return usual, nil
	}
	limit, err := strconv.Atoi(text)
	if err != nil || limit < 1 || limit > most {
		return 0, refuse(http.StatusBadRequest, "limit: got %.20q, want a number from 1 to %d", text, most)
	}
	return limit, nil
}
