package proxy

import (
	"slices"
	"strconv"

	"github.com/picket-ha/picket/internal/resp"
)

// keySpec locates some of a command's keys, as in Redis's key specifications.
type keySpec struct {
	// The search begins at word index, or after the keyword, which is looked for from index on.
	index   int
	keyword string
	// If counted, the word at count says how many keys there are from first on. Otherwise they run to last,
	// which counts from the end if it is negative, and then takes only one in limit of the words that are left.
	counted                         bool
	count, first, last, step, limit int
}

func parseKeySpecs(reply []byte) (specs []keySpec) {
	for _, entry := range resp.Elements(reply) {
		fields := fieldsOf(entry)
		begin, find := fieldsOf(fieldsOf(fields["begin_search"])["spec"]), fieldsOf(fieldsOf(fields["find_keys"])["spec"])
		spec := keySpec{
			index: number(begin["index"]) + number(begin["startfrom"]), keyword: string(resp.Text(begin["keyword"])),
			counted: find["keynumidx"] != nil, count: number(find["keynumidx"]), first: number(find["firstkey"]),
			last: number(find["lastkey"]), step: number(find["keystep"]), limit: number(find["limit"]),
		}
		if spec.index > 0 && spec.step > 0 && !slices.Contains(texts(fields["flags"]), "not_key") {
			specs = append(specs, spec)
		}
	}
	return specs
}

// specsOf6 makes up for Redis 6.2, which tells only of keys at fixed places.
func specsOf6(name string, first, last, step int) (specs []keySpec) {
	if first > 0 && step > 0 {
		if last >= 0 {
			last -= first
		}
		specs = append(specs, keySpec{index: first, last: last, step: step})
	}
	switch name {
	case "eval", "evalsha", "zunionstore", "zinterstore", "zdiffstore":
		return append(specs, keySpec{index: 2, counted: true, first: 1, step: 1})
	case "zunion", "zinter", "zdiff":
		return append(specs, keySpec{index: 1, counted: true, first: 1, step: 1})
	case "xread":
		return append(specs, keySpec{index: 1, keyword: "streams", last: -1, step: 1, limit: 2})
	case "xreadgroup":
		return append(specs, keySpec{index: 4, keyword: "streams", last: -1, step: 1, limit: 2})
	case "georadius", "georadiusbymember":
		return append(specs, keySpec{index: 5, keyword: "store", step: 1}, keySpec{index: 5, keyword: "storedist", step: 1})
	case "memory":
		return append(specs, keySpec{index: 1, keyword: "usage", step: 1})
	case "stralgo":
		return append(specs, keySpec{index: 2, keyword: "keys", last: 1, step: 1})
	}
	return specs
}

// appendKeys adds the keys among a request's words.
func (c *command) appendKeys(keys, words [][]byte) [][]byte {
	const migrateKey, migrateOptions = 3, 6
	if c.name == "migrate" && len(words) > migrateKey && len(words[migrateKey]) == 0 {
		return keySpec{index: migrateOptions, keyword: "keys", last: -1, step: 1}.appendKeys(keys, words)
	}
	for _, spec := range c.specs {
		keys = spec.appendKeys(keys, words)
	}
	if c.name == "sort" {
		return appendSortTarget(keys, words)
	}
	return keys
}

// appendSortTarget finds the key after STORE, which no specification can describe.
func appendSortTarget(keys, words [][]byte) [][]byte {
	for i := 2; i < len(words)-1; i++ {
		switch {
		case is(words[i], "store"):
			keys = append(keys, words[i+1])
			i++
		case is(words[i], "by"), is(words[i], "get"):
			i++
		}
	}
	return keys
}

func (s keySpec) appendKeys(keys, words [][]byte) [][]byte {
	first := s.index
	if s.keyword != "" {
		for first < len(words) && !is(words[first], s.keyword) {
			first++
		}
		first++
	}
	last := first + s.last
	switch {
	case first+s.count >= len(words):
		return keys
	case s.counted:
		count, _ := strconv.Atoi(string(words[first+s.count]))
		first += s.first
		last = first + (min(max(count, 0), len(words))-1)*s.step
	case s.last < 0:
		last = first + (len(words)-first)/max(s.limit, 1) + s.last
	}
	for i := first; i <= min(last, len(words)-1); i += s.step {
		keys = append(keys, words[i])
	}
	return keys
}
