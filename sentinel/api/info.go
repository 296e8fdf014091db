package api

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/picket-ha/picket/internal/status"
)

var infoSections = []struct {
	title string
	write func(*Server, *infoText)
}{
	{"Server", (*Server).serverInfo},
	{"Clients", (*Server).clientsInfo},
	{"Stats", (*Server).statsInfo},
	{"CPU", (*Server).cpuInfo},
	{"Sentinel", (*Server).sentinelInfo},
	{"Picket", (*Server).picketInfo},
}

// infoText is the reply to INFO.
type infoText struct{ strings.Builder }

var lineBreaks = strings.NewReplacer("\r", " ", "\n", " ")

func (t *infoText) text(name, value string) {
	t.WriteString(name + ":" + lineBreaks.Replace(value) + "\r\n")
}

func (t *infoText) number(name string, value int64) { t.text(name, strconv.FormatInt(value, 10)) }
func (t *infoText) count(name string, value int)    { t.number(name, int64(value)) }

func (c *client) info(args []string) error {
	asked := func(section string) bool {
		return slices.ContainsFunc(args, func(arg string) bool { return strings.EqualFold(arg, section) })
	}
	all := len(args) == 0 || asked("default") || asked("all") || asked("everything")
	var text infoText
	for _, section := range infoSections {
		if !all && !asked(section.title) {
			continue
		}
		if text.Len() > 0 {
			text.WriteString("\r\n")
		}
		text.WriteString("# " + section.title + "\r\n")
		section.write(c.server, &text)
	}
	c.out.Bulk(text.String())
	return nil
}

func (s *Server) serverInfo(t *infoText) {
	executable, _ := os.Executable() // left empty if the system cannot tell
	uptime := time.Since(s.started)
	t.text("redis_version", RedisVersion)
	t.text("picket_version", s.options.PicketVersion)
	t.text("redis_mode", "sentinel")
	t.text("os", runtime.GOOS+" "+runtime.GOARCH)
	t.count("arch_bits", strconv.IntSize)
	t.count("process_id", os.Getpid())
	t.text("run_id", s.runID)
	t.count("tcp_port", s.options.Port)
	t.number("server_time_usec", time.Now().UnixMicro())
	t.number("uptime_in_seconds", int64(uptime/time.Second))
	t.number("uptime_in_days", int64(uptime/(24*time.Hour)))
	t.text("executable", executable)
	t.text("config_file", s.options.ConfigFile)
}

func (s *Server) clientsInfo(t *infoText) {
	clients, _ := s.clients.count()
	t.count("connected_clients", clients)
	t.count("maxclients", s.options.MaxClients)
	t.count("blocked_clients", 0)
}

func (s *Server) statsInfo(t *infoText) {
	topics := s.hub.counts()
	t.number("total_connections_received", s.counters.connections.Load())
	t.number("total_commands_processed", s.counters.commands.Load())
	t.number("total_net_input_bytes", s.counters.bytesIn.Load())
	t.number("total_net_output_bytes", s.counters.bytesOut.Load())
	t.number("rejected_connections", s.counters.rejected.Load())
	t.count("pubsub_channels", topics[channels])
	t.count("pubsub_patterns", topics[patterns])
	t.number("client_output_buffer_limit_disconnections", s.counters.slowSubscribers.Load())
}

func (s *Server) cpuInfo(t *infoText) {
	report := func(who int, suffix string) {
		var usage syscall.Rusage
		_ = syscall.Getrusage(who, &usage) // fails only on a bad argument
		t.text("used_cpu_sys"+suffix, fmt.Sprintf("%d.%06d", usage.Stime.Sec, usage.Stime.Usec))
		t.text("used_cpu_user"+suffix, fmt.Sprintf("%d.%06d", usage.Utime.Sec, usage.Utime.Usec))
	}
	report(syscall.RUSAGE_SELF, "")
	report(syscall.RUSAGE_CHILDREN, "_children")
}

func (s *Server) sentinelInfo(t *infoText) {
	groups, scripts := s.backend.Groups(), s.backend.PendingScripts()
	var running int64
	for _, script := range scripts {
		running += oneIf(script.PID != 0)
	}
	t.count("sentinel_masters", len(groups))
	// A monitor that stalls probes again, and has no TILT mode.
	t.count("sentinel_tilt", 0)
	t.count("sentinel_tilt_since_seconds", -1)
	t.count("sentinel_total_tilt", 0)
	t.number("sentinel_running_scripts", running)
	t.count("sentinel_scripts_queue_length", len(scripts))
	t.number("sentinel_simulate_failure_flags", s.simulated.Load())
	for i, g := range groups {
		t.text("master"+strconv.Itoa(i), fmt.Sprintf("name=%s,status=%s,address=%s:%d,slaves=%d,sentinels=%d",
			g.Name, masterStatus(g), g.Master.Addr.Host, g.Master.Addr.Port, len(g.Replicas), len(g.Peers)+1))
	}
}

func masterStatus(g *status.Group) string {
	switch {
	case !g.AgreedDownSince.IsZero():
		return "odown"
	case !g.Master.DownSince.IsZero():
		return "sdown"
	}
	return "ok"
}

// picketInfo starts no line with "master" and has no "status=": operators search all of INFO for those.
func (s *Server) picketInfo(t *infoText) {
	cluster := s.backend.Cluster()
	var alive, ready int64
	for _, seat := range cluster.Seats {
		alive += oneIf(seat.Alive)
	}
	for _, group := range s.backend.Groups() {
		ready += oneIf(group.Ready)
	}
	_, peers := s.clients.count()
	t.text("picket_cluster_id", cluster.ID)
	t.text("picket_leader", cluster.Leader)
	t.number("picket_majority", oneIf(cluster.Majority))
	t.count("picket_seats", len(cluster.Seats))
	t.number("picket_seats_alive", alive)
	t.number("picket_groups_ready", ready)
	t.count("picket_peer_links", peers)
}
