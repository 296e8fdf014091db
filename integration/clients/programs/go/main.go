// This program writes through the Go client that CLIENT names.
// It is a module of its own, so that Picket does not depend on the clients that it is tested with.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/rueidis"
)

var (
	ctx             = context.Background()
	monitors        = strings.Split(os.Getenv("MONITORS"), ",")
	group           = os.Getenv("GROUP")
	monitorPassword = os.Getenv("MONITOR_PASSWORD")
	nodePassword    = os.Getenv("NODE_PASSWORD")
	key             = os.Getenv("CLIENT")
)

func main() {
	switch key {
	case "go-redis":
		fmt.Println("version", redis.Version())
		writeWithGoRedis(redis.NewFailoverClient(&redis.FailoverOptions{
			MasterName:       group,
			SentinelAddrs:    monitors,
			SentinelPassword: monitorPassword,
			Password:         nodePassword,
		}))
	case "HAProxy":
		writeWithGoRedis(redis.NewClient(&redis.Options{Addr: os.Getenv("HAPROXY"), Password: nodePassword}))
	case "rueidis":
		fmt.Println("version", rueidis.LibVer)
		writeWithRueidis()
	default:
		log.Fatalf("unknown CLIENT %q", key)
	}
}

func writeWithGoRedis(client *redis.Client) {
	write(func(value string) error { return client.SAdd(ctx, key, value).Err() })
}

func writeWithRueidis() {
	client, err := rueidis.NewClient(rueidis.ClientOption{
		InitAddress: monitors,
		Sentinel:    rueidis.SentinelOption{MasterSet: group, Password: monitorPassword},
		Password:    nodePassword,
	})
	if err != nil {
		log.Fatal(err)
	}
	write(func(value string) error {
		return client.Do(ctx, client.B().Sadd().Key(key).Member(value).Build()).Error()
	})
}

func write(add func(value string) error) {
	interval, err := strconv.Atoi(os.Getenv("INTERVAL_MS"))
	if err != nil {
		log.Fatal(err)
	}
	for value := 0; ; value++ {
		if err := add(strconv.Itoa(value)); err != nil {
			fmt.Println("error", time.Now().UnixMilli(), err)
		} else {
			fmt.Println("ack", time.Now().UnixMilli(), value)
		}
		time.Sleep(time.Duration(interval) * time.Millisecond)
	}
}
