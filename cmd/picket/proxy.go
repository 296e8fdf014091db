package main

import (
	"context"
	"net"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"go.uber.org/zap"

	"github.com/picket-ha/picket/proxy"
	pools "github.com/picket-ha/picket/proxy/config"
	"github.com/picket-ha/picket/sentinel/config"
	"github.com/picket-ha/picket/sentinel/process"
)

func newProxyCommand() *cobra.Command {
	var httpAddr, logFile string
	cmd := &cobra.Command{
		Use:   "proxy FILE",
		Short: "Give clients one address that outlasts failovers",
		Long: "Proxy serves the pools of a twemproxy YAML file. With sentinels, it follows each group's master.\n" +
			"SIGHUP reloads the file. SIGTERM stops it once its clients have their replies.",
		Example: "  picket proxy /etc/picket/proxy.yml --http 127.0.0.1:9121",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			log, err := process.OpenLog(config.Log{File: logFile})
			if err != nil {
				return err
			}
			defer log.Close()
			return runProxy(cmd.Context(), args[0], httpAddr, log.Logger)
		},
	}
	cmd.Flags().StringVar(&httpAddr, "http", "", "serve /metrics, /healthz and /readyz at this `address`")
	cmd.Flags().StringVar(&logFile, "logfile", "", "log to this `file` instead of standard output")
	return cmd
}

func runProxy(ctx context.Context, path, httpAddr string, log *zap.Logger) error {
	silenceRedis()
	reloads := make(chan os.Signal, 1)
	signal.Notify(reloads, syscall.SIGHUP)
	defer signal.Stop(reloads)
	ctx, stop := process.UntilSignal(ctx)
	defer stop()

	running := proxy.New(log)
	if httpAddr != "" {
		listener, err := net.Listen("tcp", httpAddr)
		if err != nil {
			return err
		}
		server := &http.Server{Handler: running.Handler(), ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute}
		defer server.Close()
		go func() { _ = server.Serve(listener) }()
	}
	defer running.Drain()
	if err := applyProxyFile(running, path, log); err != nil {
		return err
	}
	log.Info("The proxy has started", zap.String("version", buildVersion()), zap.String("config", path))
	service := config.Process{Supervised: "auto"}
	warnIf(log, "Cannot report readiness", process.NotifyReady(service))
	for {
		select {
		case <-ctx.Done():
			warnIf(log, "Cannot report the shutdown", process.NotifyStopping(service))
			return nil
		case err := <-running.Failed():
			return err
		case <-reloads:
			if err := applyProxyFile(running, path, log); err != nil {
				log.Warn("The reload has failed", zap.Error(err))
			} else {
				log.Info("The config has been reloaded")
			}
		}
	}
}

func loadPools(path string) ([]*pools.Pool, error) {
	configs, err := pools.Load(path)
	if err != nil {
		return nil, err
	}
	var endpoints []process.Endpoint
	for _, cfg := range configs {
		endpoints = append(endpoints, process.Endpoint{Setting: "pool " + strconv.Quote(cfg.Name), Network: cfg.Listen.Network, Address: cfg.Listen.Address})
	}
	return configs, process.CheckEndpoints(endpoints)
}

func applyProxyFile(running *proxy.Proxy, path string, log *zap.Logger) error {
	configs, err := loadPools(path)
	if err != nil {
		return err
	}
	// A pool keeps its processor while it waits in the kernel, and the dials and probes need one too.
	if needed := len(configs) + 1; runtime.GOMAXPROCS(0) < needed {
		runtime.GOMAXPROCS(needed)
	}
	clients := 0
	for _, cfg := range configs {
		clients += cfg.ClientConnections
	}
	if room := process.RaiseDescriptorLimit(clients, 0); room < clients {
		log.Warn("The limit on open files is below client_connections; raise it with ulimit -n or LimitNOFILE", zap.Int("room", room))
	}
	return running.Apply(configs)
}

// poolHeading matches a file whose first line, after comments, is a YAML key. No directive looks like that.
var poolHeading = regexp.MustCompile(`^\x{feff}?(\s*(#.*|---\s*)?\n)*[^\s#]+:\s`)

func isProxyFile(path string) bool {
	if extension := filepath.Ext(path); extension == ".yml" || extension == ".yaml" {
		return true
	}
	// A pipe can be read only once.
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() > 1<<20 {
		return false
	}
	text, _ := os.ReadFile(path)
	return poolHeading.Match(text)
}

func checkProxyFile(p printer, args []string) error {
	if len(args) > 1 {
		return usagef("a proxy's file takes no directives")
	}
	configs, err := loadPools(args[0])
	if err != nil {
		return err
	}
	p.line("The configuration is valid.")
	t := p.table("", "POOL", "LISTEN", "MONITORS", "READS", "CONFIRM", "SERVERS")
	for _, cfg := range configs {
		t.row(cfg.Name, cfg.Listen.Address, len(cfg.Sentinels), cfg.Reads, cfg.Confirm, cfg.Placement)
	}
	t.flush()
	return nil
}
