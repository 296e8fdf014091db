package web

import (
	"cmp"
	"net/http"
	"time"

	"go.uber.org/zap"

	"github.com/picket-ha/picket/internal/glob"
	"github.com/picket-ha/picket/internal/status"
	"github.com/picket-ha/picket/sentinel/api"
)

func (s *Server) plan(w http.ResponseWriter, r request) (err error) {
	var to status.Addr
	if text := r.URL.Query().Get("to"); text != "" {
		if to, err = status.ParseAddr(text); err != nil {
			return refuse(http.StatusBadRequest, "to: %v", err)
		}
	}
	operation, err := s.backend.Plan(r.URL.Query().Get("group"), to)
	if err != nil {
		return err
	}
	return replyJSON(w, operation)
}

func (s *Server) switchOver(w http.ResponseWriter, r request) error {
	body, err := readJSON[struct {
		Group string      `json:"group"`
		From  status.Addr `json:"from"`
		To    status.Addr `json:"to"`
	}](r)
	if err != nil {
		return err
	}
	g, watched := s.backend.Group(body.Group)
	if !watched {
		return api.ErrNoSuchGroup
	}
	// A confirmation may have been left open across a failover, or a request sent twice.
	if cmp.Or(body.From, g.Master.Addr) != g.Master.Addr {
		return refuse(http.StatusConflict, "the master is now %s", g.Master.Addr)
	}
	return s.done(w, r, g.Name, s.backend.Failover(r.Context(), g.Name, api.FailoverRequest{To: body.To}))
}

func (s *Server) pause(w http.ResponseWriter, r request) error {
	body, err := readJSON[struct {
		Group   string `json:"group"`
		Seconds int64  `json:"seconds"`
	}](r)
	if err != nil {
		return err
	}
	if limit := int64(api.MaxPause / time.Second); body.Seconds < 0 || body.Seconds > limit {
		return refuse(http.StatusBadRequest, "seconds must be from 0, for no end, to %d", limit)
	}
	length := time.Duration(body.Seconds) * time.Second
	return s.done(w, r, body.Group, reached(s.backend.Pause(r.Context(), glob.Quote(body.Group), length)))
}

func (s *Server) resume(w http.ResponseWriter, r request) error {
	body, err := readJSON[struct {
		Group string `json:"group"`
	}](r)
	if err != nil {
		return err
	}
	return s.done(w, r, body.Group, reached(s.backend.Resume(r.Context(), glob.Quote(body.Group))))
}

func reached(groups []string, err error) error {
	if err == nil && len(groups) == 0 {
		return api.ErrNoSuchGroup
	}
	return err
}

// done logs who asked for a change that was made, and tells them.
func (s *Server) done(w http.ResponseWriter, r request, group string, err error) error {
	if err == nil {
		s.options.Log.Info("Accepted over HTTP", zap.String("request", r.Pattern), zap.String("group", group),
			zap.String("user", r.user.Name()), zap.String("client", r.RemoteAddr))
		replyOK(w)
	}
	return err
}
