package config

import (
	"errors"
	"fmt"
	"math"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
)

// maxDuration keeps every multiple of a timer that a monitor computes far from overflow.
const maxDuration = 1000 * 24 * time.Hour

// value is a typed field behind the text of a directive. Files, commands and the rewrite all go through it.
type value struct {
	get func() string
	// set leaves the field alone if the text is not valid. Its error never quotes a secret.
	set func(text string) error
}

// field is a directive that takes one value.
type field struct {
	name string
	value
}

func findField(fields []field, name string) (field, bool) {
	i := slices.IndexFunc(fields, func(f field) bool { return strings.EqualFold(f.name, name) })
	if i < 0 {
		return field{}, false
	}
	return fields[i], true
}

func fieldNames(fields []field) []string {
	names := make([]string, len(fields))
	for i, f := range fields {
		names[i] = f.name
	}
	return names
}

func typed[T any](p *T, parse func(string) (T, error), format func(T) string) value {
	return value{
		get: func() string { return format(*p) },
		set: func(text string) error {
			parsed, err := parse(text)
			if err == nil {
				*p = parsed
			}
			return err
		},
	}
}

func checkedText(p *string, check func(string) error) value {
	return typed(p, func(s string) (string, error) { return s, check(s) }, func(s string) string { return s })
}

func anyText(p *string) value {
	return checkedText(p, func(string) error { return nil })
}

func oneOf(p *string, choices ...string) value {
	return typed(p, func(s string) (string, error) { return parseChoice(s, choices...) }, func(s string) string { return s })
}

func toggle(p *bool, on, off string) value {
	parse := func(s string) (bool, error) {
		choice, err := parseChoice(s, on, off)
		return choice == on, err
	}
	return typed(p, parse, func(set bool) string {
		if set {
			return on
		}
		return off
	})
}

func yesNo(p *bool) value { return toggle(p, "yes", "no") }

func between(p *int, low, high int) value {
	return typed(p, func(s string) (int, error) { return parseInt(s, low, high) }, strconv.Itoa)
}

func atLeast(p *int, low int) value { return between(p, low, math.MaxInt32) }

func portNumber(p *int) value { return between(p, 0, math.MaxUint16) }

func duration(p *time.Duration, unit time.Duration, low int64) value {
	parse := func(s string) (time.Duration, error) {
		n, err := parseInt(s, low, int64(maxDuration/unit))
		return time.Duration(n) * unit, err
	}
	return typed(p, parse, func(d time.Duration) string { return strconv.FormatInt(int64(d/unit), 10) })
}

func epoch(p *uint64) value {
	parse := func(s string) (uint64, error) {
		n, err := parseInt[int64](s, 0, math.MaxInt64)
		return uint64(n), err
	}
	return typed(p, parse, func(n uint64) string { return strconv.FormatUint(n, 10) })
}

func parseChoice(text string, choices ...string) (string, error) {
	if choice := strings.ToLower(text); slices.Contains(choices, choice) {
		return choice, nil
	}
	return "", fmt.Errorf("%q is not one of: %s", text, strings.Join(choices, ", "))
}

func parseInt[T int | int64](text string, low, high T) (T, error) {
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil || n < int64(low) || n > int64(high) {
		return 0, fmt.Errorf("%q is not a whole number from %d to %d", text, low, high)
	}
	return T(n), nil
}

func hasControl(text string) bool { return strings.ContainsFunc(text, unicode.IsControl) }

func isIP(host string) bool {
	_, err := netip.ParseAddr(host)
	return err == nil
}

// checkHost keeps out whatever would split a field of a hello, an event or a config line.
func checkHost(host string) error {
	const nameCharacters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_."
	name := host
	if ip, err := netip.ParseAddr(host); err == nil {
		name = ip.Zone()
	} else if strings.Trim(host, "0123456789.") == "" {
		return fmt.Errorf("%q is not an IP address", host)
	}
	if len(name) > 254 || strings.Trim(name, nameCharacters) != "" {
		return fmt.Errorf("%q is not an IP address or a host name", host)
	}
	return nil
}

func checkOptionalHost(host string) error {
	if host == "" {
		return nil
	}
	return checkHost(host)
}

func checkID(id string) error {
	if len(id) != 40 || strings.ContainsFunc(id, func(r rune) bool { return r <= ' ' || r > '~' || r == ',' }) {
		return errors.New("an id is exactly 40 ASCII characters, with no space or comma")
	}
	return nil
}
