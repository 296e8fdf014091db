// Package direct serves sockets with as little help from Go's scheduler as it can.
//
// Its reads and writes never block, so the scheduler is not told of them. It would wake a watcher, and hand the
// goroutine's processor to another thread if one took 20 µs. That is a fifth of the cost of a ping or a lookup.
// A Poller, and a Service on top of it, let one goroutine wait for many sockets.
package direct
