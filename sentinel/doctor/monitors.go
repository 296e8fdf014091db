package doctor

import (
	"cmp"
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/picket-ha/picket/internal/status"
)

// maxExpiryNotice is how early an expiry is reported. A short-lived certificate gets a quarter of its life,
// by when it would normally have been renewed.
const maxExpiryNotice = 30 * 24 * time.Hour

func (f *findings) checkMonitors(views []status.Monitor) {
	versions := map[string][]string{}
	for i := range views {
		view := &views[i]
		for _, problem := range view.Problems {
			problem.Node = view.Inspection.Addr
			f.add(severityOf(problem), problem, view)
		}
		f.checkID(view, views[:i])
		f.checkSeats(view)
		f.checkPassword(view)
		f.checkCertificates(view)
		versions[view.Inspection.Version] = append(versions[view.Inspection.Version], view.Name())
	}
	if len(versions) > 1 {
		f.add(Warning, status.Problem{Code: "monitor-versions-differ", Detail: "Picket is " + spread(versions), Remedy: "finish the upgrade"}, nil)
	}
	f.checkHosts(views)
}

func (f *findings) checkID(view *status.Monitor, others []status.Monitor) {
	if i := slices.IndexFunc(others, func(other status.Monitor) bool { return other.ID == view.ID }); i >= 0 {
		f.add(Fault, status.Problem{
			Code: "same-id", Node: view.Inspection.Addr, Detail: "it has the id of " + others[i].Name() + ", so the two count as one",
			Remedy: "stop it, delete its sentinel myid line and its state directory, and start it. Each monitor needs a config file of its own",
		}, nil)
	}
}

func (f *findings) checkSeats(view *status.Monitor) {
	for _, seat := range view.Cluster.Seats {
		if !seat.Alive {
			f.add(Warning, status.Problem{
				Code: "monitor-down", Node: seat.Addr, Detail: "monitor " + seat.Monitor + " does not answer",
				Remedy: "start it; if it is gone for good, run picket forget " + seat.Monitor,
			}, view)
		}
	}
}

func (f *findings) checkPassword(view *status.Monitor) {
	setup := view.Inspection
	i := slices.IndexFunc(setup.Listens, func(addr status.Addr) bool { return hostOf(addr) != loopback })
	if i >= 0 && setup.NoPassword && !setup.ProtectedMode {
		f.add(Warning, status.Problem{
			Code: "no-password", Node: setup.Addr,
			Detail: fmt.Sprintf("it listens on %s with no password, so anyone who reaches it can move or remove a master", setup.Listens[i]),
			Remedy: "set the same requirepass on every monitor",
		}, view)
	}
}

func (f *findings) checkCertificates(view *status.Monitor) {
	for _, cert := range view.Inspection.Certificates {
		problem := status.Problem{Code: "certificate", Node: view.Inspection.Addr, Remedy: "replace the file; the monitor reloads it without a restart"}
		severity, date := Warning, cert.NotAfter.UTC().Format(time.RFC3339)
		switch left := cert.NotAfter.Sub(view.Inspection.At); {
		case cert.Unreadable != "":
			problem.Detail = fmt.Sprintf("the monitor could not restart with %s: %s", cert.File, cert.Unreadable)
		case left <= 0:
			severity, problem.Detail = Fault, fmt.Sprintf("%s in %s expired on %s", cmp.Or(cert.Subject, "the certificate"), cert.File, date)
		case left < min(maxExpiryNotice, cert.NotAfter.Sub(cert.NotBefore)/4):
			problem.Detail = fmt.Sprintf("%s in %s expires on %s", cmp.Or(cert.Subject, "the certificate"), cert.File, date)
		default:
			continue
		}
		f.add(severity, problem, view)
	}
}

func (f *findings) checkHosts(views []status.Monitor) {
	addrs := map[string]status.Addr{}
	for _, view := range views {
		for _, seat := range view.Cluster.Seats {
			if seat.Addr.Host != "" {
				addrs[seat.Monitor] = seat.Addr
			}
		}
	}
	byHost := map[string][]string{}
	for _, addr := range addrs {
		byHost[hostOf(addr)] = append(byHost[hostOf(addr)], addr.String())
	}
	for _, host := range slices.Sorted(maps.Keys(byHost)) {
		sharing, effect := byHost[host], "go together"
		if len(sharing) < 2 {
			continue
		}
		if len(addrs)-len(sharing) <= len(addrs)/2 {
			effect = "go together, which leaves no majority"
		}
		slices.Sort(sharing)
		f.add(Warning, status.Problem{
			Code: "shared-host", Detail: fmt.Sprintf("monitors %s share a host and would %s", strings.Join(sharing, ", "), effect),
			Remedy: "run each monitor on a host of its own",
		}, nil)
	}
}

const loopback = "localhost"

// hostOf gives all loopback addresses one name.
func hostOf(addr status.Addr) string {
	if net.ParseIP(addr.Host).IsLoopback() {
		return loopback
	}
	return strings.ToLower(addr.Host)
}
