package client

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/picket-ha/picket/internal/status"
)

var (
	// ErrNoMonitor means that none of the given monitors gave its status.
	ErrNoMonitor = errors.New("no monitor answers")
	// ErrDown stands for a monitor that was not asked: its address may be someone else's by now,
	// who should not be sent the password.
	ErrDown = errors.New("down, as the other monitors see it")

	errSilent = errors.New("no answer in time")
)

// Search says how to find a cluster's monitors.
type Search struct {
	// Seeds are asked first. Each monitor that answers leads to the others that it knows.
	Seeds  []status.Addr
	Access Access
	// Timeout bounds the wait for each monitor.
	Timeout time.Duration
	// Grace, unless zero, bounds the wait for the rest once one has answered.
	Grace time.Duration
	// Enough, unless nil, ends the search at the first status that it accepts.
	Enough func(*status.Monitor) bool
}

// Member is one monitor that a search came across.
type Member struct {
	// ID is empty for a seed that did not answer, and that no other monitor knows by that address.
	ID   string
	Addr status.Addr
	// Status and Client are valid unless Err is set.
	Status status.Monitor
	Client *Client
	Err    error
}

// Survey is the outcome of a search. The caller must close it.
type Survey struct {
	// Members is sorted by address.
	Members []*Member
}

type answer struct {
	member *Member
	status status.Monitor
	err    error
}

// Run asks the monitors, all at once.
func (s Search) Run(ctx context.Context) (*Survey, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	survey, answers, pending := &Survey{}, make(chan answer), 0
	ask := func(m *Member) {
		m.Client, m.Err = New(m.Addr, s.Access), fmt.Errorf("%s: %w", m.Addr, errSilent)
		pending++
		go s.ask(ctx, m, m.Client, answers)
	}
	for _, addr := range s.Seeds {
		if m := survey.meet("", addr); m.Client == nil {
			ask(m)
		}
	}
	var late <-chan time.Time
	for began := time.Now(); pending > 0; {
		select {
		case <-ctx.Done():
			pending = 0
		case <-late:
			pending = 0
		case a := <-answers:
			if pending--; !survey.take(a) {
				continue
			}
			if s.Enough != nil && s.Enough(&a.status) {
				return survey.tidy(), nil
			}
			if late == nil && s.Grace > 0 {
				// What made the first one slow, distance or a large status, holds for the rest.
				late = time.After(s.Grace + 2*time.Since(began))
			}
			for _, seat := range othersOf(a.status) {
				if m := survey.meet(seat.Monitor, seat.Addr); seat.Alive && m.Client == nil {
					ask(m)
				}
			}
		}
	}
	if len(survey.tidy().Answering()) == 0 {
		survey.Close()
		return nil, fmt.Errorf("%w: %w", ErrNoMonitor, survey.failures())
	}
	return survey, nil
}

func (s Search) ask(ctx context.Context, m *Member, client *Client, answers chan<- answer) {
	bounded, cancel := context.WithTimeout(ctx, s.Timeout)
	defer cancel()
	view, err := client.Status(bounded)
	if deadline, _ := bounded.Deadline(); err != nil && !time.Now().Before(deadline) {
		err = fmt.Errorf("%s: %w", client.addr, errSilent)
	}
	select {
	case answers <- answer{m, view, err}:
	case <-ctx.Done():
	}
}

// take records an answer, and reports whether it is a status.
func (s *Survey) take(a answer) bool {
	if a.member.Err = a.err; a.err == nil {
		a.member.ID, a.member.Status = a.status.ID, a.status
	}
	return a.err == nil
}

// meet returns the member with that id or address, which is down until it is asked.
func (s *Survey) meet(id string, addr status.Addr) *Member {
	for _, m := range s.Members {
		if id != "" && m.ID == id && (m.Client != nil || m.Addr == addr) || m.Addr == addr && m.ID == "" {
			m.ID = id
			return m
		}
	}
	m := &Member{ID: id, Addr: addr, Err: fmt.Errorf("%s: %w", addr, ErrDown)}
	s.Members = append(s.Members, m)
	return m
}

// tidy keeps one member of each monitor that was met under several addresses, and one that answers if it can.
func (s *Survey) tidy() *Survey {
	var kept []*Member
	for _, answering := range []bool{true, false} {
		for _, m := range s.Members {
			switch {
			case (m.Err == nil) != answering:
			case m.ID == "" || !slices.ContainsFunc(kept, m.isSameAs):
				kept = append(kept, m)
			case m.Client != nil:
				m.Client.Close()
			}
		}
	}
	slices.SortFunc(kept, func(a, b *Member) int { return strings.Compare(a.Addr.String(), b.Addr.String()) })
	s.Members = kept
	return s
}

// isSameAs tells one monitor from two that were given the same id.
func (m *Member) isSameAs(other *Member) bool {
	return m.ID == other.ID && (m.Err != nil || m.Status.Inspection.Started.Equal(other.Status.Inspection.Started))
}

func (s *Survey) failures() (err error) {
	for _, m := range s.Members {
		err = errors.Join(err, m.Err)
	}
	return err
}

// othersOf lists the Pickets that a monitor knows of, whether or not they have a seat.
func othersOf(view status.Monitor) (others []status.Seat) {
	add := func(seat status.Seat) {
		if seat.Monitor != view.ID && !seat.Addr.IsZero() && !slices.Contains(others, seat) {
			others = append(others, seat)
		}
	}
	for _, seat := range view.Cluster.Seats {
		add(seat)
	}
	for _, g := range view.Groups {
		for _, p := range g.Peers {
			if !p.Sentinel {
				add(status.Seat{Monitor: p.ID, Addr: p.Addr, Alive: p.Connected})
			}
		}
	}
	return others
}

// Close ends every connection.
func (s *Survey) Close() {
	for _, m := range s.Members {
		if m.Client != nil {
			m.Client.Close()
		}
	}
}

// Answering returns the members that gave their status.
func (s *Survey) Answering() []*Member {
	return slices.DeleteFunc(slices.Clone(s.Members), func(m *Member) bool { return m.Err != nil })
}

// Views returns their statuses.
func (s *Survey) Views() (views []status.Monitor) {
	for _, m := range s.Answering() {
		views = append(views, m.Status)
	}
	return views
}

// Groups returns the best informed view of each group, in order of name.
func (s *Survey) Groups() []*status.Group {
	groups := []*status.Group{}
	for _, sightings := range status.Sightings(s.Views()) {
		groups = append(groups, sightings[0].Group)
	}
	return groups
}

// Best returns a member that is in touch with the majority, if any is.
func (s *Survey) Best() *Member {
	answering := s.Answering()
	return answering[max(0, slices.IndexFunc(answering, func(m *Member) bool { return m.Status.Cluster.Majority }))]
}

// Watcher returns the member that is best informed about a group, and its view of it.
func (s *Survey) Watcher(name string) (*Member, *status.Group, error) {
	for _, sightings := range status.Sightings(s.Views()) {
		if best := sightings[0]; best.Group.Name == name {
			i := slices.IndexFunc(s.Members, func(m *Member) bool { return m.ID == best.Monitor.ID })
			return s.Members[i], best.Group, nil
		}
	}
	return nil, nil, fmt.Errorf("no monitor watches a group named %q", name)
}
