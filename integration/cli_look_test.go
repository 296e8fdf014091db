package integration

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/picket-ha/picket/integration/harness"
)

func TestCLIShowsAndExplainsAFailover(t *testing.T) {
	t.Parallel()
	c := harness.New(t, harness.Options{Kind: harness.Picket, MonitorPassword: "monitor-secret"})
	picket, old := newCLI(t, c), c.Master()
	picket.await("status", 0, append(c.MonitorAddrs(), "leader", "ready to fail over", old.Addr().String()+" master")...)
	picket.await("doctor", 0, "mymaster 2 nodes, 1 monitor would succeed", "shared-host", "0 faults")
	picket.expect("doctor --strict", 1)
	cli{t, picket.flags, append(picket.env, "PICKET_PASSWORD=", "REDISCLI_AUTH=")}.expect("status", 3, "NOAUTH", "$PICKET_PASSWORD")

	log, err := os.Create(filepath.Join(t.TempDir(), "events"))
	harness.Check(t, err)
	defer log.Close()
	events := picket.command("events my*")
	events.Stdout, events.Stderr = log, log
	harness.Check(t, events.Start())
	awaitEvents := func(text string, times int) {
		harness.Eventually(t, text, func() error {
			if printed, _ := os.ReadFile(log.Name()); strings.Count(string(printed), text) < times {
				return fmt.Errorf("it printed:\n%s", printed)
			}
			return nil
		})
	}
	awaitEvents("Following", 3)

	c.Monitors[0].Kill()
	old.Kill()
	master := c.WaitFailover(old).Addr().String()
	awaitEvents("+switch-master mymaster", 1)
	harness.Check(t, events.Process.Signal(os.Interrupt))
	harness.Check(t, events.Wait())

	picket.expect("status", 3, "no monitor answers")
	picket.flags = append(picket.flags, "--monitor", c.MonitorAddrs()[0]+","+c.MonitorAddrs()[1])
	picket.await("history", 0, "failover", old.Addr().String()+" "+master+" promoted")
	picket.await("explain mymaster", 0, "ms the master takes writes", c.MonitorAddrs()[2], "chosen:", "it cannot be reached", "Left behind")
	picket.await("doctor", 0, "mymaster 1 node, 0 monitors would succeed", "monitor-down", "node-down")
	picket.expect("forget 127.0.0.1:1", 1, "no monitor knows")
	picket.expect("forget "+master, 1, "is the master")
}

func TestCLIIsNotHeldUpByAFrozenMonitor(t *testing.T) {
	t.Parallel()
	c := harness.New(t, harness.Options{Kind: harness.Picket})
	picket := newCLI(t, c)
	c.Monitors[0].Freeze()
	// The test would be over long before this timeout.
	picket.flags = []string{"--timeout", "1h", "--monitor", strings.Join(c.MonitorAddrs(), ",")}
	picket.await("whom mymaster 127.0.0.1:1", 0, fmt.Sprint("--replicaof 127.0.0.1 ", c.Nodes[0].Addr().Port))
	picket.flags[1] = "2s"
	picket.await("status", 0, "no answer in time", "leader")
}

func TestCLIDoctorNamesWhatWouldStopAFailover(t *testing.T) {
	t.Parallel()
	c := harness.New(t, harness.Options{Kind: harness.Picket, Nodes: 2})
	picket, master, replica := newCLI(t, c), c.Nodes[0], c.Nodes[1]
	c.Monitors[2].Must("SENTINEL", "SET", c.Name, "down-after-milliseconds", 4000)
	replica.Must("CONFIG", "SET", "masterauth", "wrong")
	master.Must("CLIENT", "KILL", "TYPE", "replica")
	picket.await("doctor", 1, "no: no replica can be promoted", "FAULT masterauth: mymaster at "+replica.Addr().String(),
		"4000 on "+c.MonitorAddrs()[2])

	replica.Must("CONFIG", "SET", "masterauth", harness.AdminPassword)
	picket.await("doctor", 0, "would succeed")
	harness.Kill(c.Monitors[1:]...)
	picket.await("doctor", 1, "too few monitors", "picket recover")
	picket.expect("pause *", 1, "NOQUORUM")
	master.Kill()
	picket.await("explain", 1, "is not replaced: too few monitors can agree")
}

func TestCLISpeaksTLSAndSeesACertificateRunOut(t *testing.T) {
	t.Parallel()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	harness.Check(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "picket"}, NotBefore: time.Now().AddDate(-1, 0, 0), NotAfter: time.Now().AddDate(0, 0, 3),
	}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	harness.Check(t, err)
	keyBytes, err := x509.MarshalPKCS8PrivateKey(key)
	harness.Check(t, err)
	file := filepath.Join(t.TempDir(), "both.pem")
	harness.Check(t, os.WriteFile(file, append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyBytes})...), 0o600))

	c := harness.Prepare(t, harness.Options{Kind: harness.Picket, Nodes: 1, Monitors: harness.None})
	port, err := c.Sandbox.FreePort()
	harness.Check(t, err)
	c.AddMonitor(harness.MonitorOptions{Groups: []*harness.Group{}, Config: []string{
		fmt.Sprint("tls-port ", port), "tls-cert-file " + file, "tls-key-file " + file, "tls-ca-cert-file " + file,
	}})
	monitor := fmt.Sprint(" --monitor 127.0.0.1:", port)
	newCLI(t, c).await("doctor --cacert "+file+" --cert "+file+" --key "+file+monitor, 0, "CN=picket in "+file+" expires on")
	newCLI(t, c).expect("doctor"+monitor, 3, "no monitor answers")
}
