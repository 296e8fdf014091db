package web

import (
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/picket-ha/picket/internal/status"
)

func promotion(epoch uint64, at time.Time) status.Operation {
	return status.Operation{
		Epoch: epoch, Kind: "failover", Outcome: "promoted", Down: at, Agreed: at.Add(time.Second),
		Chosen: at.Add(3 * time.Second), Promoted: at.Add(4 * time.Second), Ended: at.Add(9 * time.Second),
	}
}

func TestOperationsAreCountedOnceAndOutlastTheHistory(t *testing.T) {
	f := newFixture(t, nil)
	history := []status.Operation{promotion(1, time.Now().Add(-time.Hour))} // replayed from before the start
	for epoch := range uint64(40) {
		history = append(history[max(len(history)-15, 0):], promotion(epoch+2, time.Now()))
		f.Observe("g", history)
		f.Observe("g", nil)
		f.Observe("g", history)
	}
	f.expectMetrics(
		`picket_operations_total{group="g",kind="failover",outcome="promoted"} 40`,
		`picket_operations_total{group="g",kind="failover",outcome="refused"} 0`,
		`picket_operation_duration_seconds_sum{kind="failover",phase="choose"} 80`,
		`picket_operation_duration_seconds_sum{kind="failover",phase="total"} 160`,
	)
}

func TestAnyNameMakesAValidLabel(t *testing.T) {
	f := newFixture(t, nil)
	f.groups = []*status.Group{healthyGroup("a\"\n"), healthyGroup("\xfe"), healthyGroup("\xff")}
	f.expectMetrics(`picket_replica_lag_bytes{group="a\"\n",node="10.0.0.1:2"} 50`, `picket_group_ready{group="\"\\xff\""} 1`)
}

func TestAlertRulesNameOnlyMetricsThatExist(t *testing.T) {
	f := newFixture(t, nil)
	f.groups[0].Ready = false // which makes a problem
	served := f.expect(200, "GET /metrics").Body.String()
	rules, err := os.ReadFile("../../deploy/prometheus/alerts.yml")
	must(t, err)
	for _, name := range regexp.MustCompile(`picket_\w+`).FindAllString(string(rules), -1) {
		if !strings.Contains(served, "# TYPE "+name+" ") {
			t.Errorf("%s is not served", name)
		}
	}
}

func TestTheOverviewOfAThousandGroupsStaysSmall(t *testing.T) {
	f := newFixture(t, nil)
	f.groups = nil
	for i := range 1000 {
		g := healthyGroup(fmt.Sprintf("g%03d", i))
		g.Ready, g.History = false, []status.Operation{promotion(uint64(i), time.Unix(int64(i), 0))}
		f.groups = append(f.groups, g)
	}
	body := f.expect(200, "GET /api/dashboard").Body.Bytes()
	var p page
	must(t, json.Unmarshal(body, &p))
	if len(p.Rows) != 1000 || p.FindingCount < 1000 || p.Recent[0].Group != "g999" || len(body) > 150_000 {
		t.Errorf("%d rows and %d findings in %d bytes, and the latest is %v", len(p.Rows), p.FindingCount, len(body), p.Recent[0])
	}
	must(t, json.Unmarshal(f.expect(200, "GET /api/dashboard?group=g500").Body.Bytes(), &p))
	if p.Detail.Group.Name != "g500" || p.Detail.Outlook.Group != "g500" {
		t.Errorf("the detail is %+v", p.Detail)
	}
}

func TestLagHistoryIsBoundedAndForgetsRemovedGroups(t *testing.T) {
	var h lagHistory
	g := healthyGroup("g")
	for i := range int64(lagSamples + 10) {
		g.Replicas[0].Lag = i
		h.sample(time.UnixMilli(i), []*status.Group{g})
	}
	chart := h.chart(g)
	if lag := chart.Bytes[g.Replicas[0].Addr]; len(lag) != lagSamples || lag[0] != 10 || chart.Times[0] != 10 {
		t.Errorf("the chart is %v", chart)
	}
	if h.sample(time.Now(), nil); len(h.series) != 0 {
		t.Errorf("%d series are left", len(h.series))
	}
}
