package node

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/picket-ha/picket/failover"
)

func TestInfoOfAReplicaThatFeedsAnother(t *testing.T) {
	text := strings.Join([]string{
		"# Server", "redis_version:7.2.4", "valkey_version:9.1.0", "run_id:abc", "loading:0", "async_loading:1", "aof_enabled:1",
		"role:slave", "master_host:::1", "master_port:6379", "master_link_status:down", "master_sync_in_progress:1",
		"slave_read_repl_offset:120", "slave_repl_offset:100", "master_link_down_since_seconds:-1", "slave_priority:0",
		"slave_read_only:0", "replica_announced:0", "slave_expires_tracked_keys:9",
		"slave0:ip=::2,port=6380,state=online,offset=90,lag=1", "slave1:ip=127.0.0.1,port=0,state=online,offset=0,lag=0",
		"master_failover_state:no-failover", "master_replid:new", "master_replid2:old", "master_repl_offset:100",
		"second_repl_offset:51", "repl_backlog_first_byte_offset:7", "db0:keys=3,expires=0", "db12:keys=4,expires=1", "",
	}, "\r\n")
	want := &failover.Info{
		RunID: "abc", Version: failover.Version{7, 2, 9, 1}, AOF: true, Keys: 7,
		Replicas: []failover.Downstream{{Addr: failover.Addr{Host: "::2", Port: 6380}, Online: true, Offset: 90, Lag: 1}},
		ReplID:   "new", Offset: 100, ReplID2: "old", ForkOffset: 50, BacklogStart: 7,
		Follows: failover.Addr{Host: "::1", Port: 6379}, Syncing: true, LinkDownFor: -time.Second,
		Applied: 100, Received: 120, Writable: true,
	}
	if got := parseInfo(text); !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestAllZeroPreviousIDMeansNone(t *testing.T) {
	info := parseInfo("role:master\r\nmaster_replid2:" + strings.Repeat("0", 40) + "\r\nsecond_repl_offset:-1\r\n")
	if !info.Master || info.ReplID2 != "" || info.ForkOffset != 0 {
		t.Errorf("got %+v", info)
	}
}

func TestHelloKeepsCommasInTheGroupName(t *testing.T) {
	id := strings.Repeat("a", 40)
	group, hello, ok := parseHello("10.0.0.1,26379," + id + ",7,a,b,db.example,6379,5")
	want := failover.Hello{
		ID: id, Addr: failover.Addr{Host: "10.0.0.1", Port: 26379}, Epoch: 7,
		Master: failover.Addr{Host: "db.example", Port: 6379}, MasterEpoch: 5,
	}
	if !ok || group != "a,b" || hello != want {
		t.Errorf("got %q, %+v, %v", group, hello, ok)
	}
}

func TestMalformedHelloIsIgnored(t *testing.T) {
	id := strings.Repeat("a", 40)
	for name, text := range map[string]string{
		"too few fields":        "h,1," + id + ",7,g,h,1",
		"short id":              "h,1,abc,7,g,h,1,5",
		"port out of range":     "h,65536," + id + ",7,g,h,1,5",
		"negative epoch":        "h,1," + id + ",-7,g,h,1,5",
		"line break in a host":  "h,1," + id + ",7,g,h\nport 1,1,5",
		"space in a host":       "h h,1," + id + ",7,g,h,1,5",
		"over the size allowed": "h,1," + id + ",7," + strings.Repeat("g", maxHelloSize) + ",h,1,5",
	} {
		if _, hello, ok := parseHello(text); ok {
			t.Errorf("%s: accepted as %+v", name, hello)
		}
	}
}
