package web

import (
	"net/http"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/picket-ha/picket/internal/status"
	"github.com/picket-ha/picket/sentinel/doctor"
)

// metric makes a family of samples. One whose name ends in _total is a counter.
func metric(name, help string, labels ...string) family {
	f := family{prometheus.NewDesc("picket_"+name, help, labels, nil), prometheus.GaugeValue}
	if strings.HasSuffix(name, "_total") {
		f.kind = prometheus.CounterValue
	}
	return f
}

type family struct {
	desc *prometheus.Desc
	kind prometheus.ValueType
}

var (
	monitorInfo = metric("info", "Always 1; the labels identify this monitor.", "id", "version")
	problems    = metric("problems", "Problems that the doctor finds from this monitor's view.", "group", "code", "severity")
	certExpiry  = metric("certificate_expiry_timestamp_seconds", "When the first certificate in a file expires.", "file")

	raftLeader     = metric("raft_leader", "Whether this monitor is the leader.")
	raftHasLeader  = metric("raft_has_leader", "Whether this monitor knows of a leader.")
	raftMajority   = metric("raft_majority", "Whether this monitor is in touch with a majority of the seats.")
	raftSeats      = metric("raft_seats", "Seats in the cluster.")
	raftSeatsAlive = metric("raft_seats_alive", "Seats whose monitor answers.")
	raftTerm       = metric("raft_term", "The Raft term, which rises with each election.")
	raftLastIndex  = metric("raft_last_index", "The last index in this monitor's Raft log.")

	apiClients     = metric("api_clients", "Open RESP connections, without peers.")
	apiMaxClients  = metric("api_max_clients", "The limit on RESP connections.")
	apiPeerLinks   = metric("api_peer_links", "Connections that other monitors made to this one.")
	apiConnections = metric("api_connections_total", "RESP connections accepted.")
	apiRejected    = metric("api_rejected_connections_total", "RESP connections turned away.")
	apiCommands    = metric("api_commands_total", "Commands served.")
	apiReceived    = metric("api_received_bytes_total", "Bytes read from RESP clients.")
	apiSent        = metric("api_sent_bytes_total", "Bytes written to RESP clients.")
	apiSlow        = metric("api_slow_subscribers_total", "Subscribers dropped for not reading their events.")

	groupMasterUp      = metric("group_master_up", "Whether the master answers this monitor as a master.", "group")
	groupAgreedDown    = metric("group_agreed_down", "Whether the monitors agree that the master is down.", "group")
	groupReady         = metric("group_ready", "Whether a crash of the master would be failed over now.", "group")
	groupCurrent       = metric("group_current", "Whether this monitor is sure who the master is.", "group")
	groupPaused        = metric("group_paused", "Whether promotion, fencing and repair are paused.", "group")
	groupOperating     = metric("group_operation_running", "Whether a failover or a switchover is under way.", "group")
	groupEpoch         = metric("group_epoch", "The epoch in which the master took its role.", "group")
	groupVoters        = metric("group_voters", "Monitors that can take part in a failover now.", "group")
	groupNeeded        = metric("group_voters_needed", "Monitors that a failover takes.", "group")
	groupNodeLosses    = metric("group_spare_nodes", "How many more nodes can go with a master left at the end.", "group")
	groupMonitorLosses = metric("group_spare_monitors", "How many more monitors can go with a failover still possible.", "group")
	groupWriteRate     = metric("group_write_bytes_per_second", "The recent rate of the master's replication stream.", "group")
	groupOperations    = metric("operations_total", "Operations that have ended since this monitor started.", "group", "kind", "outcome")

	nodeUp     = metric("node_up", "Whether the node answers this monitor.", "group", "node")
	nodeMaster = metric("node_master", "Whether the node is the group's master.", "group", "node")
	nodeLinked = metric("replica_linked", "Whether the replica receives the master's stream.", "group", "node")
	nodeLag    = metric("replica_lag_bytes", "How far a linked replica's last acknowledgement was behind.", "group", "node")
)

func (s *Server) metrics() endpoint {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector{s}, s.operations.durations,
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	handler := promhttp.HandlerFor(registry, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError, Registry: registry})
	return func(w http.ResponseWriter, r request) error {
		handler.ServeHTTP(w, r.Request)
		return nil
	}
}

// collector reads a fresh snapshot at each scrape.
type collector struct{ *Server }

// Describe sends nothing, which lets the series come and go with the groups.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) {
	monitor, report := c.examine()
	emit := samples(out)
	emit.add(monitorInfo, 1, monitor.ID, monitor.Inspection.Version)
	emit.findings(report.Findings)
	emit.certificates(monitor.Inspection.Certificates)
	c.collectRaft(emit, monitor)
	c.collectAPI(emit)
	for i, g := range monitor.Groups {
		emit.group(g, report.Groups[i])
		for r, count := range c.operations.of(g.Name) {
			emit.add(groupOperations, count, g.Name, r.kind, r.outcome)
		}
	}
}

func (c collector) collectRaft(emit samples, monitor status.Monitor) {
	cluster, alive := monitor.Cluster, 0.0
	for _, seat := range cluster.Seats {
		alive += oneIf(seat.Alive)
	}
	term, lastIndex := c.options.Raft()
	emit.add(raftLeader, oneIf(cluster.Leader == monitor.ID))
	emit.add(raftHasLeader, oneIf(cluster.Leader != ""))
	emit.add(raftMajority, oneIf(cluster.Majority))
	emit.add(raftSeats, float64(len(cluster.Seats)))
	emit.add(raftSeatsAlive, alive)
	emit.add(raftTerm, float64(term))
	emit.add(raftLastIndex, float64(lastIndex))
}

func (c collector) collectAPI(emit samples) {
	f := c.options.API.Figures()
	emit.add(apiClients, float64(f.Clients))
	emit.add(apiMaxClients, float64(f.MaxClients))
	emit.add(apiPeerLinks, float64(f.PeerLinks))
	emit.add(apiConnections, float64(f.Connections))
	emit.add(apiRejected, float64(f.Rejected))
	emit.add(apiCommands, float64(f.Commands))
	emit.add(apiReceived, float64(f.BytesIn))
	emit.add(apiSent, float64(f.BytesOut))
	emit.add(apiSlow, float64(f.SlowSubscribers))
}

type samples chan<- prometheus.Metric

// add quotes a label that is not UTF-8, as a group's name may be any bytes.
func (emit samples) add(f family, value float64, labels ...string) {
	for i, label := range labels {
		if !utf8.ValidString(label) {
			labels[i] = strconv.Quote(label)
		}
	}
	emit <- prometheus.MustNewConstMetric(f.desc, f.kind, value, labels...)
}

func (emit samples) group(g *status.Group, outlook doctor.Outlook) {
	emit.add(groupMasterUp, oneIf(g.Master.Up() && g.Master.Role == "master"), g.Name)
	emit.add(groupAgreedDown, oneIf(!g.AgreedDownSince.IsZero()), g.Name)
	emit.add(groupReady, oneIf(g.Ready), g.Name)
	emit.add(groupCurrent, oneIf(g.Current), g.Name)
	emit.add(groupPaused, oneIf(g.Paused), g.Name)
	emit.add(groupOperating, oneIf(g.Deciding()), g.Name)
	emit.add(groupEpoch, float64(g.Epoch), g.Name)
	emit.add(groupVoters, float64(g.Voters), g.Name)
	emit.add(groupNeeded, float64(g.Needed), g.Name)
	emit.add(groupNodeLosses, float64(outlook.NodeLosses), g.Name)
	emit.add(groupMonitorLosses, float64(outlook.MonitorLosses), g.Name)
	emit.add(groupWriteRate, float64(g.WriteRate), g.Name)
	for i, n := range g.Nodes() {
		emit.add(nodeUp, oneIf(n.Up() || n.Connected && n.Unfit != ""), g.Name, n.Addr.String())
		emit.add(nodeMaster, oneIf(i == 0), g.Name, n.Addr.String())
	}
	for _, n := range g.Replicas {
		emit.add(nodeLinked, oneIf(linked(n)), g.Name, n.Addr.String())
		if linked(n) {
			emit.add(nodeLag, float64(n.Lag), g.Name, n.Addr.String())
		}
	}
}

func (emit samples) findings(findings []doctor.Finding) {
	counts := map[[3]string]float64{}
	for _, f := range findings {
		counts[[3]string{f.Group, f.Code, string(f.Severity)}]++
	}
	for labels, count := range counts {
		emit.add(problems, count, labels[:]...)
	}
}

func (emit samples) certificates(certificates []status.Certificate) {
	first := map[string]time.Time{}
	for _, c := range certificates {
		if known, ok := first[c.File]; !c.NotAfter.IsZero() && (!ok || c.NotAfter.Before(known)) {
			first[c.File] = c.NotAfter
		}
	}
	for file, expiry := range first {
		emit.add(certExpiry, float64(expiry.Unix()), file)
	}
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
