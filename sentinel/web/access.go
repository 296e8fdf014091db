package web

import (
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/picket-ha/picket/internal/glob"
	"github.com/picket-ha/picket/sentinel/acl"
)

// right is the RESP command whose ACL rules decide on a route.
type right []string

var (
	mayRead         = right{"picket", "status"}
	mayFindMaster   = right{"sentinel", "get-master-addr-by-name"}
	mayFindReplicas = right{"sentinel", "replicas"}
	mayPlan         = right{"picket", "plan"}
	maySwitch       = right{"sentinel", "failover"}
	mayPause        = right{"picket", "pause"}
	mayResume       = right{"picket", "resume"}
)

// dashboardHeader marks the dashboard's requests. It has a form of its own, so the browser must not prompt.
const dashboardHeader = "Picket-Dashboard"

// request is one that has been let in.
type request struct {
	*http.Request
	user *acl.User
}

// endpoint writes a reply or returns an error, never both.
type endpoint func(http.ResponseWriter, request) error

func withSafeHeaders(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "+
			"connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "+
			"require-trusted-types-for 'script'; trusted-types 'none'")
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("Referrer-Policy", "same-origin")
		header.Set("Cache-Control", "no-store")
		next.ServeHTTP(w, r)
	})
}

// guard applies protected mode, and refuses a name that may be a stranger's, pointed at this address
// so that a browser lets the stranger's page read the replies.
func (s *Server) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		host := (&url.URL{Host: r.Host}).Hostname()
		switch {
		case s.options.ProtectedMode && s.options.Users.Default().Open() && !isLocal(r):
			fail(w, refuse(http.StatusForbidden, "protected mode admits only local clients while there is no password: "+
				"set requirepass or, on a trusted network, protected-mode no"))
		case !s.answersTo(host):
			fail(w, refuse(http.StatusMisdirectedRequest,
				"%.255q is not a known name of this monitor: use its IP address, or add the name to picket-http-hosts", host))
		default:
			next.ServeHTTP(w, r)
		}
	})
}

func isLocal(r *http.Request) bool {
	addr, err := netip.ParseAddrPort(r.RemoteAddr)
	return err == nil && addr.Addr().IsLoopback()
}

// answersTo takes an empty name, which HAProxy sends and no browser does.
func (s *Server) answersTo(host string) bool {
	host = strings.ToLower(strings.TrimSuffix(host, "."))
	_, notIP := netip.ParseAddr(host)
	return notIP == nil || host == "" || host == "localhost" ||
		slices.ContainsFunc(s.options.Hosts, func(pattern string) bool { return glob.Match(strings.ToLower(pattern), host) })
}

// route runs an endpoint for the users who have the right.
func (s *Server) route(needed right, serve endpoint) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		user, err := s.logIn(r)
		if err != nil && r.Header.Get(dashboardHeader) == "" {
			w.Header().Set("WWW-Authenticate", `Basic realm="Picket", charset="UTF-8"`)
		}
		if err == nil {
			err = s.authorize(request{r, user}, needed)
		}
		if err == nil {
			err = serve(w, request{r, user})
		}
		if err != nil {
			fail(w, err)
		}
	})
}

func (s *Server) logIn(r *http.Request) (*acl.User, error) {
	users := s.options.Users
	name, password, given := r.BasicAuth()
	if !given && users.Default().Open() {
		return users.Default(), nil
	}
	if !given {
		return nil, refuse(http.StatusUnauthorized, "a password is required")
	}
	if name == "" {
		name = acl.DefaultName
	}
	user, ok := users.Authenticate(name, password)
	if !ok {
		users.Log().Add(acl.Denial{Reason: acl.ReasonAuth, Object: "auth"}, name, describe(r), time.Now())
		return nil, refuse(http.StatusUnauthorized, "wrong user or password, or the user is disabled")
	}
	return user, nil
}

func (s *Server) authorize(r request, needed right) error {
	command, exists := s.options.API.Command(needed...)
	if !exists {
		return refuse(http.StatusForbidden, "rename-command has hidden %s, which this needs", strings.ToUpper(needed[0]))
	}
	if denial := r.user.Check(command, nil); denial.Denied() {
		s.options.Users.Log().Add(denial, r.user.Name(), describe(r.Request), time.Now())
		return refuse(http.StatusForbidden, "user %s has no permission to run %s", r.user.Name(), denial.Object)
	}
	return nil
}

// allows is authorize for a question: it logs no refusal.
func (s *Server) allows(user *acl.User, needed right) bool {
	command, exists := s.options.API.Command(needed...)
	return exists && !user.Check(command, nil).Denied()
}

// describe names a client in ACL LOG.
func describe(r *http.Request) string { return fmt.Sprintf("addr=%s name=http", r.RemoteAddr) }
