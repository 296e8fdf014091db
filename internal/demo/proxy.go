package demo

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/picket-ha/picket/internal/resp"
	"github.com/picket-ha/picket/internal/sandbox"
)

func (c *cluster) startProxy(ctx context.Context, box *sandbox.Sandbox, picket string) (err error) {
	if c.proxy, err = box.Add(sandbox.Spec{Name: "proxy", Program: picket, Command: []string{"proxy"}}); err != nil {
		return err
	}
	var monitors []string
	for _, monitor := range c.monitors {
		monitors = append(monitors, monitor.Addr().String())
	}
	config := fmt.Sprintf("demo:\n  listen: %s\n  redis: true\n  sentinels: [%s]\n  servers: [%s]\n",
		c.proxy.Addr(), strings.Join(monitors, ", "), groupName)
	if err := os.WriteFile(c.proxy.ConfigPath, []byte(config), 0o600); err != nil {
		return err
	}
	return c.proxy.Start(ctx)
}

// plainClient counts up through the proxy. It has one connection, and never tries anything again.
type plainClient struct {
	conn    net.Conn
	replies *resp.Reader

	acknowledged, errors int
	longestWait          time.Duration
}

func newPlainClient(ctx context.Context, proxy *sandbox.Process) (*plainClient, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", proxy.Addr().String())
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { conn.Close() })
	p := &plainClient{conn: conn, replies: resp.NewReader(conn)}
	reply, err := p.do("PING")
	if resp.IsError(reply) {
		return nil, errors.New("the proxy answers " + strconv.Quote(string(resp.Text(reply))))
	}
	return p, err
}

func (p *plainClient) do(words ...string) ([]byte, error) {
	if _, err := p.conn.Write(resp.Command(words...)); err != nil {
		return nil, err
	}
	return p.replies.ReadReply()
}

// count writes until stop is closed.
func (p *plainClient) count(stop <-chan struct{}) error {
	for {
		select {
		case <-stop:
			return nil
		case <-time.After(time.Millisecond):
		}
		sent := time.Now()
		reply, err := p.do("INCR", "demo:counter")
		if err != nil {
			return fmt.Errorf("write through the proxy: %w", err)
		}
		if p.longestWait = max(p.longestWait, time.Since(sent)); resp.IsError(reply) {
			p.errors++
		} else {
			p.acknowledged++
		}
	}
}

func (p *plainClient) String() string {
	return fmt.Sprintf("Through the proxy, on one connection: %d acknowledged, %d failed; the longest wait was %.1f ms.",
		p.acknowledged, p.errors, p.longestWait.Seconds()*1000)
}
