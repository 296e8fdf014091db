// Package rebalance moves a pool's keys from one placement to another while proxies serve it.
//
// The [Plan] is one compare-and-set value in the monitors. Each proxy is a [Member] of it, and
// pulls the keys that its clients ask for through a [Puller]. A [Mover] steps the plan and moves
// all the other keys. A key *crosses* if the two placements give it to different groups, its
// *source* and its *target*.
//
//	stable ─▶ prepare ─▶ hold ─▶ moving ─▶ stable
//
// Each step starts a new round. A proxy takes up a round once all that it sent in earlier ones is
// answered. In prepare it serves as before, which shows that it is alive. In hold it keeps back
// requests for crossing keys. Moving begins only when every proxy has taken up the hold, so from
// then on no client touches a crossing key at its source. A hold that lasts is given up, which is
// safe because nothing has moved in it. To turn back is to hold again and swap the placements.
//
// # Why no write is lost or undone
//
// A *barrier* is a replicated command and a WAIT on one connection, which is never redialled.
// Once it has passed, all that the connection did or saw will survive a failover, and the node
// was not an ex-master. While moving, a client reaches a crossing key only at its target, and only
// after a barrier has shown the key absent from its source. Anyone may carry a key, at any time:
//
//  1. At the target, WATCH it.
//  2. At the source, read it and its expiry. Barrier.
//  3. At the target, write it in a transaction, unless it exists. Barrier.
//  4. At the source, UNLINK it. Barrier.
//
// Steps 2 and 3 are DUMP and RESTORE, or for short strings, MGET and MSETNX or SET NX. At its source
// a crossing key can only vanish, so if a barrier on the same connection has shown that no key of a
// database expires, step 2 need not ask.
//
// Nothing is lost, because the source's copy goes only after the target's is safe. While both
// exist they are equal, since no client has had the key yet. That is why 3 may keep a copy that it
// finds, and why a move can turn back at any point. For that, the target must not hold a stray key
// of the same name from before the move: the mover looks for those first.
//
// No late copy overwrites or resurrects a key. If 2 saw the key, no client had had it by then. Any
// client's change thus follows the WATCH, and aborts 3.
//
// A late step 3 or 4 could do harm in a later move, which may make the source the owner again. So
// every hold ends with killing the connections that carry keys. A proxy makes none until the plan
// moves, and a mover uses one only if it read the plan after opening it.
//
// A target that evicts would lose keys that were safe at their source. So the mover stops when the next
// keys do not fit, or when the target has evicted any. A Puller does not: its client would get no key at all.
//
// The move ends when a SCAN of each source, on one connection and closed by a barrier, has had
// all its crossing keys carried. No source gains such a key in the meantime.
package rebalance
