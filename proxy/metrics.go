package proxy

import (
	"fmt"
	"net/http"
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// Handler serves /metrics, /healthz and /readyz.
func (x *Proxy) Handler() http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector{x}, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, "%d pools answer\n", len(x.reports()))
	})
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		// A failover leaves it ready: no other proxy would do better.
		reports := x.reports()
		if len(reports) == 0 || slices.ContainsFunc(reports, func(r report) bool { return !r.serving }) {
			http.Error(w, "starting or draining", http.StatusServiceUnavailable)
		} else {
			fmt.Fprintln(w, "ready")
		}
	})
	return mux
}

func metric(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("picket_proxy_"+name, help, append([]string{"pool"}, labels...), nil)
}

var (
	clientsMetric   = metric("clients", "Connected clients.")
	rejectedMetric  = metric("rejected_clients_total", "Clients turned away by client_connections.")
	heldMetric      = metric("held_requests", "Requests that wait to be sent.")
	heldBytesMetric = metric("held_bytes", "Memory of the requests that wait to be sent.")
	retriesMetric   = metric("retries_total", "Requests that were taken back to be sent again.")
	switchesMetric  = metric("master_changes_total", "Changes of master that were followed.")
	deviationMetric = metric("load_stddev", "Standard deviation of the requests a second of the nodes that share the load.")
	refusalsMetric  = metric("own_errors_total", "Errors that the proxy itself answered, by their first word.", "code")
	inUseMetric     = metric("node_in_use", "Whether the node takes requests now.", "shard", "node", "role")
	linksMetric     = metric("node_links", "Connections to the node.", "shard", "node")
	inFlightMetric  = metric("node_in_flight", "Requests that the node has yet to answer.", "shard", "node")
	requestsMetric  = metric("requests_total", "Requests sent to the node that have ended.", "shard", "node", "command")
	errorsMetric    = metric("errors_total", "Requests that the node answered with an error, or never.", "shard", "node", "command")
	latencyMetric   = metric("latency_seconds", "The node's time to answer, without commands that block.", "shard", "node", "command")
)

type collector struct{ proxy *Proxy }

// Describe sends nothing, as the pools and nodes change.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) {
	for _, r := range c.proxy.reports() {
		gauge := func(desc *prometheus.Desc, value float64, labels ...string) {
			out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, append([]string{r.name}, labels...)...)
		}
		counter := func(desc *prometheus.Desc, value uint64, labels ...string) {
			out <- prometheus.MustNewConstMetric(desc, prometheus.CounterValue, float64(value), append([]string{r.name}, labels...)...)
		}
		gauge(clientsMetric, float64(r.clients))
		gauge(heldMetric, float64(r.held))
		gauge(heldBytesMetric, float64(r.heldBytes))
		gauge(deviationMetric, r.deviation)
		counter(rejectedMetric, r.rejected)
		counter(retriesMetric, r.retries)
		counter(switchesMetric, r.switches)
		for code, count := range r.refusals {
			counter(refusalsMetric, count, code)
		}
		for _, n := range r.nodes {
			gauge(inUseMetric, float64(oneIf(n.inUse)), n.backend, n.addr, n.role)
			gauge(linksMetric, float64(n.links), n.backend, n.addr)
			gauge(inFlightMetric, float64(n.inFlight), n.backend, n.addr)
			for name, t := range n.commands {
				counter(requestsMetric, t.requests, n.backend, n.addr, name)
				counter(errorsMetric, t.errors, n.backend, n.addr, name)
				out <- prometheus.MustNewConstHistogram(latencyMetric, t.timed(), t.latency.Seconds(), t.cumulative(),
					r.name, n.backend, n.addr, name)
			}
		}
	}
}

func (t *tally) cumulative() map[float64]uint64 {
	counts, sum := map[float64]uint64{}, uint64(0)
	for i, count := range t.buckets[:buckets-1] {
		sum += count
		counts[(firstBound << i).Seconds()] = sum
	}
	return counts
}
