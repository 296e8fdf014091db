//go:build netns

package integration

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/picket-ha/picket/integration/harness"
)

type composeService struct {
	Build       struct{ Target string }
	Command     []string
	Volumes     []string
	Healthcheck struct{ Test []string }
}

func TestComposeFileFailsOverAndSurvivesARestartOfEverything(t *testing.T) {
	t.Parallel()
	text, err := os.ReadFile("../docker-compose.yml")
	harness.Check(t, err)
	var file struct{ Services map[string]*composeService }
	harness.Check(t, yaml.Unmarshal(bytes.ReplaceAll(text, []byte("$$"), []byte("$")), &file))

	e, containers := newEngine(t), map[string]*container{}
	for name, service := range file.Services {
		containers[name] = addService(e, name, service)
	}
	up := func(names ...string) {
		t.Helper()
		for _, name := range names {
			containers[name].launch(file.Services[name].Command...)
		}
		for name, service := range file.Services {
			check := service.Healthcheck.Test
			if check[0] == "CMD-SHELL" {
				check = []string{"CMD", "sh", "-c", check[1]}
			}
			containers[name].await("", check[1:]...)
		}
		containers["monitor1"].await("mymaster 1 node, 1 monitor would succeed", "picket", "doctor")
	}
	all := slices.Sorted(maps.Keys(containers))
	up(all...)
	containers["redis1"].await("OK 2", "sh", "-c", `printf 'set key kept\nwait 2 1000\n' | redis-cli`)

	containers["redis1"].Kill()
	containers["monitor2"].await("promoted", "picket", "explain")
	containers["proxy"].await("kept", "redis-cli", "get", "key")
	up("redis1")

	for _, c := range containers {
		c.Stop()
	}
	up(all...)
	containers["redis1"].await("kept", "redis-cli", "get", "key")
}

func addService(e *engine, name string, service *composeService) *container {
	user := 0
	if service.Build.Target == "monitor" {
		user, service.Command = containerUser, append([]string{"picket"}, service.Command...)
	}
	c := e.add(name, "", user)
	for _, volume := range service.Volumes {
		parts := strings.Split(volume, ":")
		if !strings.HasPrefix(parts[0], "./") {
			c.addVolume(parts[1])
			continue
		}
		source, err := filepath.Abs(filepath.Join("..", parts[0]))
		harness.Check(e.t, err)
		c.mounts = append(c.mounts, source, parts[1])
	}
	return c
}

func TestKubernetesExampleFormsAClusterAndSwitchesOver(t *testing.T) {
	t.Parallel()
	file, err := os.Open("../deploy/kubernetes/picket.yaml")
	harness.Check(t, err)
	defer file.Close()
	var set struct {
		Kind string
		Spec struct {
			Replicas int
			Template struct {
				Spec struct{ Containers []struct{ Command []string } }
			}
		}
	}
	for documents := yaml.NewDecoder(file); set.Kind != "StatefulSet"; {
		harness.Check(t, documents.Decode(&set))
	}

	e := newEngine(t)
	var pods []*container
	for i := range set.Spec.Replicas {
		pod := e.add(fmt.Sprint("redis-", i), ".redis.test.svc", 0)
		pod.env = []string{"NAMESPACE=test", "REDISCLI_AUTH=secret"}
		pod.addVolume("/data")
		pod.addVolume("/var/lib/picket")
		pods = append(pods, pod)
	}
	scripts := set.Spec.Template.Spec.Containers
	for _, pod := range pods {
		pod.launch("sh", "-c", `sh -c "$0" & exec sh -c "$1"`, scripts[0].Command[2], scripts[1].Command[2])
	}
	pods[2].await("mymaster 2 nodes, 1 monitor would succeed", "picket", "doctor", "--strict")
	pods[2].await("is drained", "picket", "drain", "redis-0.redis.test.svc")
	pods[0].await("master_link_status:up", "redis-cli", "info", "replication")
}
