package node

import (
	"context"
	"sync"
	"time"

	"github.com/picket-ha/picket/failover"
)

const (
	// tendPatience is how long a probe's answer waits for the other connections.
	tendPatience = 20 * time.Millisecond
	tendTimeout  = 5 * time.Second
	// verifyEvery keeps the control connection from looking idle to the server.
	verifyEvery = 20 * time.Second
)

// tend looks after the other connections. Whatever closed the probe's has usually closed them too.
func (l *Link) tend(reconnected bool, info *failover.Info, needsPause bool) {
	if info != nil {
		restarted := info.RunID != l.runID
		if l.runID = info.RunID; restarted {
			l.subscriber.Swap(nil).close()
			l.dropControl(l.control.Load())
		}
		l.maybeCheckRights(restarted, needsPause || !info.ParkingSuffices())
	}
	if reconnected {
		l.verifyDue = time.Time{}
	}
	verify := time.Now().After(l.verifyDue)
	if control := l.control.Load(); !verify && control != nil && !control.stuck() && !l.wantsSubscription() {
		return
	}
	if !l.tending.TryLock() {
		return
	}
	if verify {
		l.verifyDue = time.Now().Add(spread(verifyEvery))
	}
	done, gaveUp := make(chan struct{}), make(chan struct{})
	go func() {
		before := l.control.Load()
		l.connect(verify)
		l.tending.Unlock()
		select {
		case done <- struct{}{}:
		case <-gaveUp:
			if control := l.control.Load(); control != nil && control != before {
				l.onChange()
			}
		}
	}()
	select {
	case <-done:
	case <-time.After(tendPatience):
		close(gaveUp)
	}
}

func (l *Link) connect(verify bool) {
	ctx, cancel := context.WithTimeout(l.ctx, tendTimeout)
	defer cancel()
	var subscribing sync.WaitGroup
	if l.wantsSubscription() {
		subscribing.Go(func() { l.subscribe(ctx) })
	}
	l.tendControl(ctx, verify)
	subscribing.Wait()
}
