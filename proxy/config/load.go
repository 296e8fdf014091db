package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"go.yaml.in/yaml/v3"
)

const maxFileBytes = 4 << 20

// Load reads and checks a file, and the certificates that it names. The pools are in the file's order.
func Load(path string) ([]*Pool, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if err != nil {
		return nil, err
	}
	pools, err := parse(text, filepath.Dir(path))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return pools, nil
}

func parse(text []byte, dir string) (pools []*Pool, err error) {
	if len(text) > maxFileBytes {
		return nil, fmt.Errorf("the file is over %d MiB", maxFileBytes>>20)
	}
	var document yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	if err := decoder.Decode(&document); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if !errors.Is(decoder.Decode(new(yaml.Node)), io.EOF) {
		return nil, errors.New("the file has more than one YAML document")
	}
	if len(document.Content) == 0 || len(document.Content[0].Content) == 0 {
		return nil, errors.New("the file defines no pool")
	}
	err = eachKey(document.Content[0], func(name string, settings *yaml.Node) error {
		pool, err := parsePool(name, settings, dir)
		if err != nil {
			return err
		}
		for _, other := range pools {
			if other.Name == name || other.Listen.Address == pool.Listen.Address {
				return fmt.Errorf("pool %q has the same name or listen address", other.Name)
			}
		}
		pools = append(pools, pool)
		return nil
	})
	return pools, err
}

// lineError says where in the file a mistake is.
type lineError struct {
	line int
	keys string
	err  error
}

func (e *lineError) Error() string { return fmt.Sprintf("line %d: %s: %v", e.line, e.keys, e.err) }

// eachKey visits a mapping in order, and adds the key and its line to an error.
func eachKey(mapping *yaml.Node, visit func(key string, value *yaml.Node) error) error {
	if mapping.Kind == yaml.AliasNode {
		mapping = mapping.Alias
	}
	if mapping.Kind != yaml.MappingNode {
		return errors.New("expected keys with values")
	}
	for pair := range slices.Chunk(mapping.Content, 2) {
		key := pair[0]
		err := visit(key.Value, pair[1])
		if inner, ok := errors.AsType[*lineError](err); ok {
			return &lineError{inner.line, key.Value + "." + inner.keys, inner.err}
		} else if err != nil {
			return &lineError{key.Line, key.Value, err}
		}
	}
	return nil
}

// keys says how each key of a mapping is read.
type keys map[string]func(*yaml.Node) error

// read takes a hyphen in a key for an underscore. What "<<" merges in yields to the mapping's own keys.
func (k keys) read(mapping *yaml.Node) error {
	seen := map[string]bool{}
	var merged *yaml.Node
	visit := func(key string, value *yaml.Node) error {
		key = strings.ReplaceAll(key, "-", "_")
		switch {
		case key == "<<" && !seen[key]:
			merged, seen[key] = value, true
			return nil
		case seen[key]:
			return errors.New("it is set twice")
		case k[key] == nil:
			return k.unknown(key)
		case value.Tag == "!!null":
			return errors.New("it has no value")
		}
		seen[key] = true
		return k[key](value)
	}
	if err := eachKey(mapping, visit); err != nil || merged == nil {
		return err
	}
	return eachKey(merged, func(key string, value *yaml.Node) error {
		if key != "<<" && seen[strings.ReplaceAll(key, "-", "_")] {
			return nil
		}
		return visit(key, value)
	})
}

func (k keys) unknown(key string) error {
	for _, known := range slices.Sorted(maps.Keys(k)) {
		if len(key) < 2*len(known) && levenshtein.ComputeDistance(key, known) <= 2 {
			return fmt.Errorf("unknown key; did you mean %s?", known)
		}
	}
	return errors.New("unknown key")
}
