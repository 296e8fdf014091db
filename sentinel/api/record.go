package api

import "github.com/picket-ha/picket/internal/resp"

// record writes a map reply, and counts its fields so that some may be conditional.
type record struct {
	w             *resp.Writer
	start, fields int
}

func newRecord(w *resp.Writer) record { return record{w: w, start: w.Len()} }

// key starts a field, and returns the writer for its one value.
func (r *record) key(name string) *resp.Writer {
	r.fields++
	r.w.Bulk(name)
	return r.w
}

func (r *record) text(name, value string) { r.key(name).Bulk(value) }

// number writes it as a bulk string, as Sentinel does.
func (r *record) number(name string, value int64) { r.key(name).BulkInt(value) }

func (r *record) set(name string, values []string) {
	r.key(name).Set(len(values))
	for _, value := range values {
		r.w.Bulk(value)
	}
}

func (r *record) end() { r.w.MapSince(r.start, r.fields) }

type flag struct {
	name string
	set  bool
}

// namesOf returns the names of the flags that are set.
func namesOf(flags ...flag) []string {
	var names []string
	for _, f := range flags {
		if f.set {
			names = append(names, f.name)
		}
	}
	return names
}

func oneIf(condition bool) int64 {
	if condition {
		return 1
	}
	return 0
}
