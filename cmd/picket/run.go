package main

import (
	"bytes"
	"context"
	"crypto/tls"
	"io"
	"os"

	"go.uber.org/zap"

	"github.com/picket-ha/picket/sentinel"
	"github.com/picket-ha/picket/sentinel/certs"
	"github.com/picket-ha/picket/sentinel/config"
	"github.com/picket-ha/picket/sentinel/process"
)

// runMonitor claims the state directory and the ports before it writes anything,
// so that a second copy of a running monitor exits without a trace.
func runMonitor(ctx context.Context, args []string, stdin io.Reader) error {
	var input bytes.Buffer
	store, certificates, err := load(args, io.TeeReader(stdin, &input))
	if err != nil {
		return err
	}
	if process.ShouldDaemonize(store.Config.Process) {
		return process.Daemonize(input.Bytes())
	}
	ctx, stop := process.UntilSignal(ctx)
	defer stop()

	release, lockErr := process.LockStateDir(store.Config.StateDir())
	if lockErr == nil {
		defer release()
	} else if !process.IsDiskFull(lockErr) {
		return lockErr
	}
	// The lock's last holder may have saved a vote or a new master since the first reading.
	if store, err = config.Load(args, &input); err != nil {
		return err
	}
	if lockErr != nil {
		store.Warnings = append(store.Warnings, "Starting on a full disk: "+lockErr.Error())
	}
	if err := os.Chdir(store.Config.Dir); err != nil {
		return err
	}
	return serve(ctx, store, certificates)
}

func serve(ctx context.Context, store *config.Store, certificates *certs.Certs) error {
	c := &store.Config
	var serverTLS, clientTLS *tls.Config
	if c.Network.TLSPort != 0 {
		serverTLS = certificates.Server()
	}
	if c.TLS.Replication {
		clientTLS = certificates.Client()
	}
	listeners, err := process.Listen(ctx, c.Network, serverTLS)
	if err != nil {
		return err
	}
	defer process.CloseAll(listeners)
	httpListener, err := process.ListenHTTP(ctx, c, serverTLS)
	if err != nil {
		return err
	}
	if httpListener != nil {
		defer httpListener.Close()
	}

	log, err := process.OpenLog(c.Log)
	if err != nil {
		return err
	}
	defer log.Close()
	logStart(log.Logger, store)
	process.TuneMemory()
	if room := process.RaiseDescriptorLimit(c.Network.MaxClients, len(c.Groups)); room < c.Network.MaxClients {
		log.Warn("The limit on open files lowers maxclients; raise it with ulimit -n or LimitNOFILE", zap.Int("maxclients", room))
		c.Network.MaxClients = room
	}
	removePIDFile, err := process.WritePIDFile(c.Process)
	defer removePIDFile()
	warnIf(log.Logger, "Running with no pidfile", err)
	if certificates != nil {
		go certificates.Watch(ctx, log.Logger)
	}

	err = sentinel.Run(ctx, sentinel.Options{
		Config:      store,
		StateDir:    c.StateDir(),
		Listeners:   listeners,
		HTTP:        httpListener,
		ClientTLS:   clientTLS,
		Log:         log.Logger,
		SetLogLevel: log.SetLevel,
		Version:     buildVersion(),
		Ready:       func() { warnIf(log.Logger, "Cannot report readiness", process.NotifyReady(c.Process)) },
	})
	warnIf(log.Logger, "Cannot report the shutdown", process.NotifyStopping(c.Process))
	warnIf(log.Logger, "Picket has failed", err)
	log.Info("Picket has stopped")
	return err
}

func logStart(log *zap.Logger, store *config.Store) {
	c := &store.Config
	log.Info("Picket is starting", zap.String("version", buildVersion()),
		zap.String("config", c.Path), zap.String("state", c.StateDir()))
	if c.Path != "" && !store.Rewrites() {
		log.Info("The config file is left alone; changes are kept in the state directory")
	}
	for _, warning := range warningsOf(store) {
		log.Warn(warning)
	}
}

func warnIf(log *zap.Logger, message string, err error) {
	if err != nil {
		log.Warn(message, zap.Error(err))
	}
}
