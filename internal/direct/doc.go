// Package direct reads and writes sockets without telling Go's scheduler of each system call.
//
// The calls never block, yet the scheduler wakes a watcher for them, and hands the goroutine's
// processor to another thread if one takes 20 µs. That is a fifth of the cost of a ping or a lookup.
package direct
