package node

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/picket-ha/picket/failover"
	"github.com/picket-ha/picket/internal/status"
)

// errNoInfo means that the server may be well, but does not say what a monitor must know.
var errNoInfo = errors.New("INFO is unusable")

// No decision rests on what only the full reply has. The shorter period is Sentinel's.
const fullInfoEvery, thriftyFullInfoEvery = 10 * time.Second, time.Minute

var (
	fullInfo  = command{"INFO"}
	briefInfo = command{"INFO", "persistence", "replication", "keyspace"}
)

// infoReader reads INFO on one connection, and so from one process. A full reply is four times
// the size of a brief one and far dearer for the server, so it asks for one only now and then.
type infoReader struct {
	// runID, version and rest are what the last full reply had beyond a brief one.
	runID          string
	version        failover.Version
	rest           status.InfoSections
	fullDue        time.Time
	brief, thrifty bool
}

func (r *infoReader) command() command {
	// Redis 6.2 takes one section at most.
	if r.brief = r.version[0] >= 7 && time.Now().Before(r.fullDue); r.brief {
		return briefInfo
	}
	return fullInfo
}

// read takes the reply to the last command.
func (r *infoReader) read(answer reply) (*failover.Info, error) {
	if replyStarts(answer.err, "ERR unknown") {
		return nil, fmt.Errorf("%w: %w", errNoInfo, answer.err)
	}
	if answer.err != nil {
		return nil, answer.err
	}
	info := parseInfo(answer.text)
	if !r.brief {
		period := fullInfoEvery
		if r.thrifty {
			period = thriftyFullInfoEvery
		}
		r.runID, r.version, r.fullDue = info.RunID, info.Version, time.Now().Add(spread(period))
		answer.text, r.rest = splitSections(answer.text)
	}
	info.RunID, info.Version, info.Text = r.runID, r.version, status.InfoText{Earlier: r.rest, Latest: answer.text}
	if info.RunID == "" || info.ReplID == "" {
		r.fullDue = time.Time{}
		return nil, fmt.Errorf("%w: it has no run_id or master_replid", errNoInfo)
	}
	return info, nil
}

// splitSections parts the sections of a brief reply from the rest.
func splitSections(full string) (brief string, rest status.InfoSections) {
	var briefParts, restParts []string
	for section := range strings.SplitAfterSeq(full, "\r\n\r\n") {
		title, _, _ := strings.Cut(strings.TrimPrefix(section, "# "), "\r\n")
		if slices.Contains(briefInfo[1:], strings.ToLower(title)) {
			briefParts = append(briefParts, section)
		} else {
			restParts = append(restParts, section)
		}
	}
	return strings.Join(briefParts, ""), status.PackInfo(strings.Join(restParts, ""))
}

func parseInfo(text string) *failover.Info {
	info := &failover.Info{Priority: 100, Announced: true}
	for line := range strings.Lines(text) {
		key, value, _ := strings.Cut(strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r"), ":")
		if !parseServerField(info, key, value) {
			parseReplicaField(info, key, value)
		}
	}
	// Redis 6.2 does not tell what a replica has received but not applied.
	info.Received = max(info.Received, info.Applied)
	return info
}

func parseServerField(info *failover.Info, key, value string) bool {
	// Ids outlive the reply in the record, and must not keep all of it in memory.
	switch key {
	case "run_id":
		info.RunID = strings.Clone(value)
	case "redis_version":
		info.Version[0], info.Version[1] = majorMinor(value)
	case "valkey_version":
		info.Version[2], info.Version[3] = majorMinor(value)
	case "loading":
		info.Loading = value == "1"
	case "aof_enabled":
		info.AOF = value == "1"
	case "aof_current_size":
		info.LogSize = number(value)
	case "role":
		info.Master = value == "master"
	case "master_failover_state":
		info.HandingOver = value != "no-failover"
	case "master_replid":
		info.ReplID = strings.Clone(value)
	case "master_replid2":
		if strings.Trim(value, "0") != "" {
			info.ReplID2 = strings.Clone(value)
		}
	case "master_repl_offset":
		info.Offset = number(value)
	case "second_repl_offset":
		info.ForkOffset = max(number(value)-1, 0)
	case "repl_backlog_first_byte_offset":
		info.BacklogStart = number(value)
	default:
		return false
	}
	return true
}

func parseReplicaField(info *failover.Info, key, value string) {
	switch key {
	case "master_host":
		info.Follows.Host = strings.Clone(value)
	case "master_port":
		info.Follows.Port = int(number(value))
	case "master_link_status":
		info.LinkUp = value == "up"
	case "master_sync_in_progress":
		info.Syncing = value == "1"
	case "master_link_down_since_seconds":
		info.LinkDownFor = time.Duration(number(value)) * time.Second
	case "slave_repl_offset":
		info.Applied = number(value)
	case "slave_read_repl_offset":
		info.Received = number(value)
	case "slave_priority":
		info.Priority = int(number(value))
	case "slave_read_only":
		info.Writable = value == "0"
	case "replica_announced":
		info.Announced = value != "0"
	default:
		if numbered(key, "db") {
			keys, _, _ := strings.Cut(strings.TrimPrefix(value, "keys="), ",")
			info.Keys += number(keys)
		} else if numbered(key, "slave") {
			if replica, ok := parseDownstream(value); ok {
				info.Replicas = append(info.Replicas, replica)
			}
		}
	}
}

// parseDownstream reads ip=...,port=...,state=...,offset=...,lag=...
func parseDownstream(text string) (replica failover.Downstream, ok bool) {
	var host, port string
	for field := range strings.SplitSeq(text, ",") {
		switch key, value, _ := strings.Cut(field, "="); key {
		case "ip":
			host = strings.Clone(value)
		case "port":
			port = value
		case "state":
			replica.Online = value == "online"
		case "offset":
			replica.Offset = number(value)
		case "lag":
			replica.Lag = int(number(value))
		}
	}
	replica.Addr, ok = parseAddr(host, port)
	// A backup tool that poses as a replica has no port.
	return replica, ok && replica.Addr.Port != 0
}

func numbered(key, prefix string) bool {
	rest, ok := strings.CutPrefix(key, prefix)
	return ok && rest != "" && rest[0] >= '0' && rest[0] <= '9'
}

func number(text string) int64 {
	n, _ := strconv.ParseInt(text, 10, 64)
	return n
}

func majorMinor(version string) (major, minor int) {
	first, rest, _ := strings.Cut(version, ".")
	second, _, _ := strings.Cut(rest, ".")
	return int(number(first)), int(number(second))
}
