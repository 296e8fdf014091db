package main

import (
	"slices"
	"strings"
)

// complete offers the groups or hosts that can come next, by the placeholder that a command's usage has there.
func (c call) complete(usage string) (choices []string) {
	placeholders := strings.Fields(usage)[1:]
	if len(c.args) >= len(placeholders) {
		return nil
	}
	placeholder := strings.Trim(placeholders[len(c.args)], "[]")
	if !slices.Contains([]string{"GROUP", "GLOB", "HOST"}, placeholder) {
		return nil
	}
	survey, err := c.inMajority()
	if err != nil {
		return nil
	}
	defer survey.Close()
	if placeholder == "HOST" {
		choices = hostsOf(survey.Groups())
	} else {
		for _, g := range survey.Groups() {
			choices = append(choices, g.Name)
		}
	}
	return slices.DeleteFunc(choices, func(choice string) bool { return choice != printable(choice) })
}
