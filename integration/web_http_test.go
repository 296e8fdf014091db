package integration

import (
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/picket-ha/picket/integration/harness"
	"github.com/picket-ha/picket/internal/sandbox"
)

// startWithHTTP starts a cluster, and returns the URL of its first monitor.
func startWithHTTP(t *testing.T, options harness.Options) (*harness.Cluster, string) {
	t.Helper()
	c := harness.Prepare(t, options)
	port, err := c.Sandbox.FreePort()
	harness.Check(t, err)
	addr := fmt.Sprintf("%s:%d", sandbox.Loopback, port)
	c.Monitors[0].AppendConfig("picket-http " + addr)
	harness.Start(c.Monitors...)
	c.WaitReady()
	return c, "http://" + addr
}

// waitHTTP waits until a GET has that status, and each of the texts in its body.
func waitHTTP(t *testing.T, url string, code int, texts ...string) {
	t.Helper()
	client := http.Client{Timeout: harness.Patience}
	defer client.CloseIdleConnections()
	harness.Eventually(t, fmt.Sprintf("%d from %s", code, url), func() error {
		response, err := client.Get(url)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		if err == nil && response.StatusCode != code {
			err = fmt.Errorf("%s: %s", response.Status, body)
		}
		for _, text := range texts {
			if err == nil && !strings.Contains(string(body), text) {
				err = fmt.Errorf("no %q in:\n%s", text, body)
			}
		}
		return err
	})
}

func TestHTTPChecksAndMetricsFollowAFailover(t *testing.T) {
	t.Parallel()
	c, url := startWithHTTP(t, harness.Options{Kind: harness.Picket})
	check := func(role string, n *harness.Node) string {
		return fmt.Sprintf("%s/check/%s?group=mymaster&node=%s", url, role, n.Addr())
	}
	const failovers = `picket_operations_total{group="mymaster",kind="failover",outcome="promoted"} `
	old := c.Master()
	waitHTTP(t, url+"/readyz", http.StatusOK)
	waitHTTP(t, check("master", old), http.StatusOK)
	waitHTTP(t, check("replica", c.Nodes[1]), http.StatusOK)
	waitHTTP(t, url+"/metrics", http.StatusOK, failovers+"0\n", "picket_raft_seats_alive 3\n")

	old.Kill()
	master := c.WaitFailover(old)
	waitHTTP(t, check("master", master), http.StatusOK)
	waitHTTP(t, check("master", old), http.StatusServiceUnavailable, master.Addr().String())
	waitHTTP(t, check("replica", old), http.StatusServiceUnavailable)
	waitHTTP(t, url+"/metrics", http.StatusOK, failovers+"1\n", `code="node-down"`,
		`picket_operation_duration_seconds_count{kind="failover",phase="total"} 1`+"\n")

	// The log that a restart replays holds the failover, which is no news.
	c.Monitors[0].Restart()
	waitHTTP(t, url+"/api/status", http.StatusOK, `"outcome":"promoted"`)
	waitHTTP(t, url+"/metrics", http.StatusOK, failovers+"0\n")
}

func TestHTTPDemandsACertificateWhereTheRESPPortDoes(t *testing.T) {
	t.Parallel()
	authority := harness.NewAuthority(t)
	_, plain := startWithHTTP(t, harness.Options{Kind: harness.Picket, Nodes: 2, Monitors: 1, TLS: authority})
	secure := strings.Replace(plain, "http:", "https:", 1)
	served := func(url string, own ...tls.Certificate) bool {
		client := http.Client{Timeout: harness.Patience, Transport: &http.Transport{
			TLSClientConfig: &tls.Config{RootCAs: authority.Pool(), Certificates: own}, DisableKeepAlives: true,
		}}
		response, err := client.Get(url + "/api/status")
		if err != nil {
			t.Log(err)
			return false
		}
		defer response.Body.Close()
		return response.StatusCode == http.StatusOK
	}
	if !served(secure, authority.Issue()) {
		t.Error("a client with a certificate was refused")
	}
	if served(secure) || served(plain) {
		t.Error("a client with no certificate was served")
	}
}
