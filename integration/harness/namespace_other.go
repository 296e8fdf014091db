//go:build !linux

package harness

import (
	"errors"
	"os"
)

func newNamespace() (*os.File, error) { return nil, errors.ErrUnsupported }

func inNamespace(*os.File, func() error) error { return errors.ErrUnsupported }
