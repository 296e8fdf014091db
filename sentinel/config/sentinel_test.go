package config

import (
	"fmt"
	"strconv"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/picket-ha/picket/internal/sandbox"
	"github.com/picket-ha/picket/internal/status"
)

func TestARealSentinelAndPicketReadEachOthersFiles(t *testing.T) {
	program, err := sandbox.FindServer()
	must(t, err)
	box, err := sandbox.New()
	must(t, err)
	t.Cleanup(func() { must(t, box.Close()) })
	unused := func() status.Addr {
		port, err := box.FreePort()
		must(t, err)
		return local(port)
	}
	sentinel, err := box.Add(sandbox.Spec{Name: "sentinel", Program: program, Args: []string{"--sentinel"}})
	must(t, err)
	write(t, sentinel.ConfigPath, read(t, sentinel.ConfigPath), 0o600)

	s, err := Load([]string{sentinel.ConfigPath}, nil)
	must(t, err)
	c := s.Config
	must(t, s.Save(c, nil))
	must(t, run(&c, "monitor|m|127.0.0.1|1|2"))
	must(t, run(&c, "set|down-after-milliseconds|60000|auth-pass|secret|rename-command|config|c|picket-fencing|no"))
	must(t, run(&c, "config|announce-ip|127.0.0.1|sentinel-pass|secret"))
	g := c.Groups[0]
	g.Learned, c.CurrentEpoch = Learned{unused(), 5, 4, []status.Addr{unused()}, []Peer{{idB, unused()}}}, 5
	c.PutGroup(g)
	users, err := c.NewUsers(nil)
	must(t, err)
	must(t, users.Set("bob", []string{"on", ">b", "+@all"}))
	must(t, s.Save(c, users.ConfigLines()))

	must(t, sentinel.Start(t.Context()))
	client := redis.NewSentinelClient(&redis.Options{Addr: sentinel.Addr().String(), Username: "bob", Password: "b"})
	defer client.Close()
	record, err := client.Master(t.Context(), "m").Result()
	must(t, err)
	expect(t, "Sentinel's record",
		fmt.Sprintln(record["port"], record["config-epoch"], record["down-after-milliseconds"], record["num-slaves"], record["num-other-sentinels"]),
		strconv.Itoa(g.Master.Port)+" 5 60000 1 1\n")
	must(t, client.Set(t.Context(), "m", "parallel-syncs", "3").Err())
	must(t, sentinel.Stop(t.Context()))

	back, err := Load([]string{sentinel.ConfigPath}, nil)
	must(t, err)
	g.ParallelSyncs = 3
	expect(t, "groups", back.Config.Groups, []Group{g})
	expect(t, "id and password", back.Config.MyID+back.Config.SentinelPass, c.MyID+c.SentinelPass)
	_, err = back.Config.NewUsers(nil)
	must(t, err)
}
