package config

import (
	"fmt"

	"github.com/picket-ha/picket/sentinel/acl"
)

// NewUsers builds the users from requirepass, the aclfile and the user lines. A bad rule's error names its line.
func (c *Config) NewUsers(commands []acl.Command) (*acl.Users, error) {
	users, err := acl.New(acl.Options{
		Commands:    commands,
		RequirePass: c.Access.RequirePass,
		File:        c.Access.ACLFile,
		AllChannels: c.Access.AllChannels,
		LogLength:   c.Access.LogMaxLen,
	})
	if err != nil {
		return nil, err
	}
	for _, u := range c.Access.Users {
		if err := users.Declare(append([]string{u.Name}, u.Rules...)); err != nil {
			return nil, &Error{u.Place, fmt.Errorf("user: %w", err)}
		}
	}
	return users, nil
}
