package api

import (
	"fmt"
	"strings"
)

// tracking is the state of CLIENT TRACKING. A monitor has no keys, so nothing is ever invalidated,
// but clients that cache turn it on for every connection and give up if that fails.
type tracking struct {
	on, broadcast, optIn, optOut, noLoop bool
	redirect                             int64
	prefixes                             []string
}

func (t tracking) redirectID() int64 {
	if !t.on {
		return -1
	}
	return t.redirect
}

func (c *client) setTracking(args []string) error {
	next, err := c.parseTracking(args[1:])
	if err != nil {
		return err
	}
	if next.on, err = parseSwitch(args[0], "on", "off"); err != nil {
		return err
	}
	if !next.on {
		next = tracking{}
	} else if err := next.checkAfter(c.profile.tracking); err != nil {
		return err
	}
	c.editProfile(func(p *profile) { p.tracking = next })
	return c.okUnless(nil)
}

func (c *client) parseTracking(options []string) (t tracking, err error) {
	prefixBytes := 0
	for i := 0; i < len(options); i++ {
		switch option, hasValue := strings.ToLower(options[i]), i+1 < len(options); {
		case option == "bcast":
			t.broadcast = true
		case option == "optin":
			t.optIn = true
		case option == "optout":
			t.optOut = true
		case option == "noloop":
			t.noLoop = true
		case option == "prefix" && hasValue:
			i++
			// One more byte for each, or there could be any number of empty ones.
			if prefixBytes += len(options[i]) + 1; prefixBytes > maxLabelBytes {
				return t, refusal(fmt.Sprintf("ERR Prefixes cannot be longer than %d bytes in all.", maxLabelBytes))
			}
			t.prefixes = append(t.prefixes, options[i])
		case option == "redirect" && hasValue:
			i++
			if t.redirect != 0 {
				return t, refusal("ERR A client can only redirect to a single other client")
			}
			if t.redirect, err = parseInt(options[i], errNotInteger); err != nil {
				return t, err
			}
			if !c.server.clients.has(t.redirect) {
				return t, refusal("ERR The client ID you want redirect to does not exist")
			}
		default:
			return t, errSyntax
		}
	}
	return t, nil
}

func (t tracking) checkAfter(previous tracking) error {
	const turnOffFirst = " before disabling tracking for this client, and then re-enabling it with a different mode."
	switch {
	case len(t.prefixes) > 0 && !t.broadcast:
		return refusal("ERR PREFIX option requires BCAST mode to be enabled")
	case previous.on && previous.broadcast != t.broadcast:
		return refusal("ERR You can't switch BCAST mode on/off" + turnOffFirst)
	case t.broadcast && (t.optIn || t.optOut):
		return refusal("ERR OPTIN and OPTOUT are not compatible with BCAST")
	case t.optIn && t.optOut:
		return refusal("ERR You can't specify both OPTIN mode and OPTOUT mode")
	case (t.optIn && previous.optOut) || (t.optOut && previous.optIn):
		return refusal("ERR You can't switch OPTIN/OPTOUT mode" + turnOffFirst)
	}
	return nil
}

func (c *client) trackingInfo([]string) error {
	t := c.profile.tracking
	flags := namesOf(flag{"on", t.on}, flag{"off", !t.on}, flag{"bcast", t.broadcast},
		flag{"optin", t.optIn}, flag{"optout", t.optOut}, flag{"noloop", t.noLoop})
	reply := newRecord(c.out)
	reply.set("flags", flags)
	reply.key("redirect").Int(t.redirectID())
	reply.key("prefixes").Bulks(t.prefixes...)
	reply.end()
	return nil
}

func (c *client) caching(args []string) error {
	t := c.profile.tracking
	yes, err := parseSwitch(args[0], "yes", "no")
	switch {
	case !t.on:
		return refusal("ERR CLIENT CACHING can be called only when the client is in tracking mode with OPTIN or OPTOUT mode enabled")
	case err != nil:
		return err
	case yes && !t.optIn:
		return refusal("ERR CLIENT CACHING YES is only valid when tracking is enabled in OPTIN mode.")
	case !yes && !t.optOut:
		return refusal("ERR CLIENT CACHING NO is only valid when tracking is enabled in OPTOUT mode.")
	}
	return c.okUnless(nil)
}

func (c *client) getRedirect([]string) error {
	c.out.Int(c.profile.tracking.redirectID())
	return nil
}
