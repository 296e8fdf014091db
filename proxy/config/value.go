package config

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/picket-ha/picket/internal/status"
	"github.com/picket-ha/picket/proxy/balance"
)

// scalar reads one value with a parser of its text.
func scalar[T any](into *T, parse func(string) (T, error)) func(*yaml.Node) error {
	return func(node *yaml.Node) (err error) {
		var text string
		if node.Decode(&text) != nil {
			return errors.New("expected a single value; one with { or [ needs quotes")
		}
		*into, err = parse(text)
		return err
	}
}

// list reads a sequence, each of whose values is read as one.
func list[T any](into *[]T, one func(*T) func(*yaml.Node) error) func(*yaml.Node) error {
	return func(node *yaml.Node) error {
		var items []yaml.Node
		if node.Decode(&items) != nil {
			return errors.New("expected a list")
		}
		*into = make([]T, len(items))
		for i := range items {
			if err := one(&(*into)[i])(&items[i]); err != nil {
				return err
			}
		}
		return nil
	}
}

func text(into *string) func(*yaml.Node) error {
	return scalar(into, func(text string) (string, error) { return text, nil })
}

func flag(into *bool) func(*yaml.Node) error {
	return func(node *yaml.Node) error {
		if node.Decode(into) != nil {
			return errors.New("expected true or false")
		}
		return nil
	}
}

func number(into *int, least int) func(*yaml.Node) error {
	return scalar(into, func(text string) (int, error) { return parseNumber(text, least, math.MaxInt32) })
}

func parseNumber(text string, least, most int) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil || n < least || n > most {
		return 0, fmt.Errorf("%q is not a whole number from %d to %d", text, least, most)
	}
	return n, nil
}

// duration takes a bare number for milliseconds, as twemproxy does.
func duration(into *time.Duration, least time.Duration) func(*yaml.Node) error {
	return scalar(into, func(text string) (time.Duration, error) {
		d, err := time.ParseDuration(text)
		if err != nil {
			d, err = time.ParseDuration(text + "ms")
		}
		if err != nil || d < least {
			return 0, fmt.Errorf("%q is not a time of at least %v, such as 2500 (milliseconds) or 2.5s", text, least)
		}
		return d, nil
	})
}

func size(into *int) func(*yaml.Node) error {
	const least, most = 64 << 10, 1 << 40
	return scalar(into, func(text string) (int, error) {
		digits, unit := strings.ToLower(text), 1
		for i, suffix := range []string{"kb", "mb", "gb"} {
			if rest, ok := strings.CutSuffix(digits, suffix); ok && unit == 1 {
				digits, unit = rest, 1<<(10*(i+1))
			}
		}
		n, err := parseNumber(digits, 1, most/unit)
		if err != nil || n*unit < least {
			return 0, fmt.Errorf("%q is not a size from 64kb to 1024gb, such as 32mb", text)
		}
		return n * unit, nil
	})
}

func policy(into *balance.Policy) func(*yaml.Node) error { return scalar(into, balance.ParsePolicy) }

func address(into *status.Addr) func(*yaml.Node) error { return scalar(into, parseAddr) }

// parseAddr also takes an IPv6 address without brackets, as twemproxy does.
func parseAddr(text string) (status.Addr, error) {
	host, portText := cutLast(text, ":")
	port, err := parseNumber(portText, 1, math.MaxUint16)
	if err != nil || host == "" {
		return status.Addr{}, fmt.Errorf("%q is not host:port", text)
	}
	return status.Addr{Host: strings.Trim(host, "[]"), Port: port}, nil
}

func cutLast(text, separator string) (before, after string) {
	if i := strings.LastIndex(text, separator); i >= 0 {
		return text[:i], text[i+len(separator):]
	}
	return text, ""
}

// parseNode reads an address, or one of the roles.
func parseNode(text string, roles ...string) (string, error) {
	if slices.Contains(roles, text) {
		return text, nil
	}
	addr, err := parseAddr(text)
	if err != nil {
		return "", fmt.Errorf("%w, or %s", err, strings.Join(roles, " or "))
	}
	return addr.String(), nil
}

func parseListen(text string) (Listen, error) {
	if !strings.HasPrefix(text, "/") {
		addr, err := parseAddr(text)
		return Listen{Network: "tcp", Address: net.JoinHostPort(addr.Host, strconv.Itoa(addr.Port))}, err
	}
	path, modeText := cutLast(text, " ")
	mode, err := strconv.ParseUint("0"+modeText, 8, 9)
	if err != nil {
		return Listen{}, fmt.Errorf("%q are not permissions such as 0660", modeText)
	}
	return Listen{Network: "unix", Address: path, Mode: fs.FileMode(mode)}, nil
}

// parseServer reads "host:port:weight name", "/path:weight name", either without a name, or a group's name alone.
func parseServer(text string) (Server, error) {
	place, name := cutLast(strings.TrimSpace(text), " ")
	if name == "" && place != "" && !strings.ContainsAny(place, ":/") {
		return Server{Name: place, Weight: 1}, nil
	}
	place, weightText := cutLast(strings.TrimSpace(place), ":")
	weight, err := parseNumber(weightText, 1, math.MaxInt32)
	addr := status.Addr{Host: place}
	if err == nil && !strings.HasPrefix(place, "/") {
		addr, err = parseAddr(place)
	}
	if err != nil {
		return Server{}, fmt.Errorf("%q is not host:port:weight or /path:weight, with a weight over 0 and perhaps a name", text)
	}
	return Server{Host: addr.Host, Port: addr.Port, Weight: weight, Name: name}, nil
}
