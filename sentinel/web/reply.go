package web

import (
	"encoding/json"
	"errors"
	"fmt"
	"mime"
	"net/http"

	"github.com/picket-ha/picket/sentinel/api"
)

// refusal is an error with its status code.
type refusal struct {
	code int
	text string
}

func (r refusal) Error() string { return r.text }

func refuse(code int, format string, args ...any) error {
	return refusal{code, fmt.Sprintf(format, args...)}
}

// fail answers with the error as plain text.
func fail(w http.ResponseWriter, err error) {
	code := http.StatusServiceUnavailable
	if refused, ok := errors.AsType[refusal](err); ok {
		code = refused.code
	} else if errors.Is(err, api.ErrNoSuchGroup) {
		code = http.StatusNotFound
	} else if errors.Is(err, api.ErrInProgress) || errors.Is(err, api.ErrNoGoodReplica) {
		code = http.StatusConflict
	}
	http.Error(w, err.Error(), code)
}

func replyOK(w http.ResponseWriter) {
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	_, _ = fmt.Fprintln(w, "ok") // a client that has left needs no answer
}

func replyJSON[T any](w http.ResponseWriter, value T) error {
	text, err := json.Marshal(value)
	if err == nil {
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(append(text, '\n'))
	}
	return err
}

// readJSON insists on its media type, which no page can send to another site unasked.
func readJSON[T any](r request) (value T, err error) {
	if mediaType, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); mediaType != "application/json" {
		return value, refuse(http.StatusUnsupportedMediaType, "the Content-Type must be application/json")
	}
	decoder := json.NewDecoder(r.Body)
	decoder.DisallowUnknownFields()
	err = decoder.Decode(&value)
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return value, refuse(http.StatusRequestEntityTooLarge, "the body is over %d bytes", maxBodyBytes)
	}
	if err != nil {
		return value, refuse(http.StatusBadRequest, "the body is not valid: %v", err)
	}
	return value, nil
}
