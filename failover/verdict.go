package failover

import (
	"fmt"
	"time"

	"github.com/picket-ha/picket/internal/status"
)

// Verdict is one monitor's judgement of a master.
type Verdict string

// The verdicts. All but Up are votes to act.
const (
	// Up also stands for a monitor that cannot tell.
	Up Verdict = ""
	// Gone: connections are refused. After down-after it becomes Silent.
	Gone Verdict = "gone"
	// Silent: no valid reply for down-after.
	Silent Verdict = "silent"
	// Restarted: another process answers at its address.
	Restarted Verdict = "restarted"
	// Deposed: it follows another node.
	Deposed Verdict = "deposed"
	// Parked: it follows nothing, and no operation is under way.
	Parked Verdict = "parked"
)

// Report is what a monitor tells its peers about a group. Its JSON names are part of the peer protocol.
type Report struct {
	// Epoch and RunID say which master the verdict is about.
	Epoch       uint64  `json:"epoch"`
	RunID       string  `json:"run_id,omitempty"`
	MasterEpoch uint64  `json:"master_epoch"`
	Verdict     Verdict `json:"verdict,omitempty"`
	// InTouch and Reach say whether the master answers this monitor, and how many replicas do.
	InTouch bool `json:"in_touch,omitempty"`
	Reach   int  `json:"reach,omitempty"`
	// Aside is set while the monitor goes by another record, or has voted for a real Sentinel.
	Aside bool `json:"aside,omitempty"`
	// Driving is set while the monitor carries out the operation of Epoch.
	Driving bool `json:"driving,omitempty"`
	// Fenced is where the master stopped, if this monitor parked it for the driver of Epoch.
	Fenced Point `json:"fenced,omitzero"`
	Wanted Addr  `json:"wanted,omitzero"`
	status.PeerSettings
}

type opinion struct {
	verdict Verdict
	since   time.Time
	// fenced is valid in fencedEpoch.
	fenced      Point
	fencedEpoch uint64
	report      Report
	sent        Report
	// scriptKilled is when SCRIPT KILL was tried on this outage.
	scriptKilled time.Time
}

type agreement struct {
	// since is when a majority was first seen to judge the master down; zero if it does not.
	since time.Time
	cause Verdict
	votes []status.Vote
}

// SetReport takes a peer's report; nil withdraws it.
func (s *Supervisor) SetReport(id string, report *Report) {
	s.stir()
	if report == nil {
		delete(s.reports, id)
		return
	}
	s.reports[id] = *report
}

func (s *Supervisor) judge() {
	master, verdict := s.master(), s.verdict()
	if s.tryScriptKill() && s.own.verdict == Up {
		verdict = Up
	}
	if verdict != s.own.verdict && verdict != Up {
		s.explain("master %s is %s%s", master.addr, verdict, parenthesised(master.detail))
	}
	s.own.verdict = verdict
	if s.track(&s.own.since, verdict != Up) && s.turn(false) == 0 {
		s.probeAll()
		master.wantInfo = master.trouble != Refused
	}

	s.own.report = Report{
		Epoch: s.record.Epoch, RunID: s.record.MasterRunID, MasterEpoch: s.record.MasterEpoch,
		Verdict: verdict, InTouch: s.inTouch(master), Aside: s.aside(), Wanted: s.wanted,
		PeerSettings: status.PeerSettings{Quorum: s.settings.Quorum, DownAfter: s.settings.DownAfter, Safety: s.settings.Safety},
	}
	for n := range s.replicas {
		if s.inTouch(n) {
			s.own.report.Reach++
		}
	}
	s.own.report.Driving = s.run != nil && s.mayAct()
	if s.own.fencedEpoch == s.record.Epoch && s.record.deciding() {
		s.own.report.Fenced = s.own.fenced
	}
}

// tryScriptKill may cure a master that has been replying with errors for down-after. It reports
// whether it is too early to tell.
func (s *Supervisor) tryScriptKill() bool {
	master := s.master()
	if s.track(&s.own.scriptKilled, master.trouble == Unwell && s.silent(master)) && !s.own.scriptKilled.IsZero() {
		s.sendUnconfirmed(master, Order{KillScript: true})
	}
	if s.own.scriptKilled.IsZero() || s.lasted(s.own.scriptKilled, answerTime) {
		return false
	}
	// An error that comes well after the kill shows that it did not help.
	if !master.ordering && master.lastReply.After(latest(master.obeyedAt, s.own.scriptKilled).Add(closeWatch)) {
		return false
	}
	master.nextProbe = earliest(master.nextProbe, master.lastReply.Add(masterRedial))
	s.reached(s.now.Add(masterRedial))
	return true
}

func (s *Supervisor) verdict() Verdict {
	master := s.master()
	switch {
	case s.silent(master):
		return Silent
	case master.trouble == Refused && s.safety().CrashFailover:
		return Gone
	case master.trouble == Refused, master.trouble == Blind, len(s.chain) == 0, !s.readSince(master, s.recordSince):
		return Up
	case !s.intact() && (s.record.MasterRunID != "" || master.info.Master):
		return Restarted
	case master.info.Master, master.info.HandingOver, s.record.deciding():
		return Up
	case master.info.parked():
		return Parked
	}
	return Deposed
}

func parenthesised(text string) string {
	if text == "" {
		return ""
	}
	return " (" + text + ")"
}

func (s *Supervisor) gossip() {
	if s.own.report != s.own.sent {
		s.own.sent = s.own.report
		s.do(Gossip{Report: s.own.report})
	}
}

// agree counts the verdicts on the recorded master.
func (s *Supervisor) agree() {
	var votes []status.Vote
	for id, report := range s.voters {
		if report.Verdict != Up && report.Epoch == s.record.Epoch && report.RunID == s.record.MasterRunID {
			votes = append(votes, status.Vote{Monitor: id, Verdict: string(report.Verdict)})
		}
	}
	needed := s.needed()
	// Just after a stall, the verdicts may be on a master that has long been replaced.
	agreed := len(votes) >= needed && (!s.agreement.since.IsZero() || s.lookups.doubtSince.IsZero() || s.reached(s.backlogUntil))
	if !agreed && s.record.deciding() && !s.agreement.since.IsZero() && s.own.verdict != Up {
		// The verdicts are being renewed for the epoch that has just begun.
		s.agreement.votes = nil
		return
	}
	s.agreement.votes, s.agreement.cause = votes, cause(votes, needed)
	if !s.track(&s.agreement.since, agreed) {
		return
	}
	if agreed {
		s.announceChanges()
		s.publishMaster("+odown", fmt.Sprintf(" #quorum %d/%d", len(votes), s.settings.Quorum))
	} else {
		s.publishMaster("-odown", "")
		s.obstacle = ""
	}
}

// cause names the verdict that a mixed majority stands for.
func cause(votes []status.Vote, needed int) Verdict {
	count := func(verdict Verdict) (n int) {
		for _, vote := range votes {
			n += flag(vote.Verdict == string(verdict))
		}
		return n
	}
	switch {
	case count(Restarted) > 0:
		return Restarted
	case count(Silent) >= needed:
		return Silent
	case count(Silent)+count(Gone) >= needed:
		return Gone
	case count(Deposed) > 0:
		return Deposed
	}
	return Parked
}
