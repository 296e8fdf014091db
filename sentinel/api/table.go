package api

import "github.com/picket-ha/picket/sentinel/acl"

// The classes are Redis's, so that an ACL written for Sentinel grants the same here.
var (
	classLogin       = class{"noscript loading stale fast no_auth allow_busy", "fast connection"}
	classPing        = class{"fast", "fast connection"}
	classConnection  = class{"noscript loading stale", "slow connection"}
	classClientAdmin = class{"admin noscript loading stale", "admin slow dangerous connection"}
	classDocs        = class{"loading stale", "slow connection"}
	classHelp        = class{"loading stale", "slow"}
	classParent      = class{"", "slow"}
	classHarmless    = class{"noscript loading stale", "slow"}
	classAdmin       = class{"admin noscript loading stale", "admin slow dangerous"}
	classSentinel    = class{"admin", "admin slow dangerous"}
	classInfo        = class{"loading stale", "slow dangerous"}
	classRole        = class{"noscript loading stale fast", "admin fast dangerous"}
	classShutdown    = class{"admin noscript loading stale no_multi allow_busy", "admin slow dangerous"}
	classSubscribe   = class{"denyoom pubsub noscript loading stale", "pubsub slow"}
	classUnsubscribe = class{"pubsub noscript loading stale", "pubsub slow"}
	classPublish     = class{"pubsub loading stale fast", "pubsub fast"}
)

const subscribing = whileSubscribed | neverSilent

func commandTable() []*command {
	return []*command{
		{name: "ping", arity: -1, class: classPing, run: (*client).ping, group: "connection", traits: whileSubscribed | quick,
			summary: "Checks that the monitor answers."},
		{name: "auth", arity: -2, class: classLogin, run: (*client).auth, group: "connection", traits: beforeLogin | handshake | quick,
			summary: "Logs in."},
		{name: "hello", arity: -1, class: classLogin, run: (*client).hello, group: "connection", traits: beforeLogin | handshake | quick,
			summary: "Chooses the protocol, and may log in and name the connection."},
		{name: "quit", arity: -1, class: classLogin, run: (*client).quit, group: "connection", traits: beforeLogin | whileSubscribed,
			summary: "Closes the connection."},
		{name: "info", arity: -1, class: classInfo, run: (*client).info, group: "server",
			summary: "Reports on the monitor and its groups."},
		{name: "role", arity: 1, class: classRole, run: (*client).role, group: "server",
			summary: "Says that this is a sentinel, and names its groups."},
		{name: "shutdown", arity: -1, class: classShutdown, run: (*client).shutdown, group: "server",
			summary: "Stops the monitor."},
		{name: "subscribe", arity: -2, class: classSubscribe, run: subscribe(channels), group: "pubsub", traits: subscribing, channels: acl.AllAreChannels,
			summary: "Listens for events by name."},
		{name: "psubscribe", arity: -2, class: classSubscribe, run: subscribe(patterns), group: "pubsub", traits: subscribing, channels: acl.AllArePatterns,
			summary: "Listens for events by pattern."},
		{name: "unsubscribe", arity: -1, class: classUnsubscribe, run: unsubscribe(channels), group: "pubsub", traits: subscribing,
			summary: "Stops listening by name."},
		{name: "punsubscribe", arity: -1, class: classUnsubscribe, run: unsubscribe(patterns), group: "pubsub", traits: subscribing,
			summary: "Stops listening by pattern."},
		{name: "publish", arity: 3, class: classPublish, run: (*client).publish, group: "pubsub", channels: acl.FirstIsChannel,
			summary: "Acknowledges a Sentinel's hello."},
		{name: "sentinel", arity: -2, class: classSentinel, group: "sentinel", subcommands: withValkeyNames(sentinelTable()),
			summary: "Finds masters, and manages what this monitor watches."},
		{name: "picket", arity: -2, class: classSentinel, group: "sentinel", subcommands: append(picketTable(), valueTable()...),
			summary: "Does what Sentinel has no command for."},
		{name: "client", arity: -2, class: classParent, group: "connection", subcommands: clientTable(),
			summary: "Inspects and manages connections."},
		{name: "acl", arity: -2, class: classParent, group: "server", subcommands: aclTable(),
			summary: "Inspects and manages users."},
		{name: "command", arity: -1, class: classDocs, run: (*client).commandInfo, group: "server", subcommands: commandDocsTable(),
			summary: "Describes the commands."},
	}
}

func sentinelTable() []*command {
	return []*command{
		{name: "get-master-addr-by-name", arity: 3, class: classSentinel, run: (*client).masterAddr, traits: quick,
			usage: "<name>", summary: "Returns the address of a group's master."},
		{name: "master", arity: 3, class: classSentinel, run: (*client).master,
			usage: "<name>", summary: "Describes a group's master."},
		{name: "masters", arity: 2, class: classSentinel, run: (*client).masters,
			summary: "Describes every group's master."},
		{name: "replicas", arity: 3, class: classSentinel, run: (*client).replicas,
			usage: "<name>", summary: "Describes a group's replicas."},
		{name: "slaves", arity: 3, class: classSentinel, run: (*client).replicas,
			usage: "<name>", summary: "Is the older name of REPLICAS."},
		{name: "sentinels", arity: 3, class: classSentinel, run: (*client).sentinels,
			usage: "<name>", summary: "Describes a group's other monitors."},
		{name: "myid", arity: 2, class: classSentinel, run: (*client).myID, summary: "Returns this monitor's id."},
		{name: "ckquorum", arity: 3, class: classSentinel, run: (*client).checkQuorum,
			usage: "<name>", summary: "Checks that enough monitors are up to fail over."},
		{name: "failover", arity: -3, class: classSentinel, run: (*client).failover,
			usage: "<name> [COORDINATED] [TO <host> <port>] [FORCE]", summary: "Switches a group over to a replica."},
		{name: "monitor", arity: 6, class: classSentinel, run: (*client).watch,
			usage: "<name> <host> <port> <quorum>", summary: "Starts watching a group."},
		{name: "remove", arity: 3, class: classSentinel, run: (*client).remove,
			usage: "<name>", summary: "Stops watching a group."},
		{name: "set", arity: -5, class: classSentinel, run: (*client).set,
			usage: "<name> <option> <value> [<option> <value> ...]", summary: "Changes a group's settings."},
		{name: "reset", arity: 3, class: classSentinel, run: (*client).reset,
			usage: "<pattern>", summary: "Forgets the replicas and peers of matching groups."},
		{name: "flushconfig", arity: 2, class: classSentinel, run: (*client).flushConfig,
			summary: "Rewrites the config file."},
		{name: "config", arity: -4, class: classSentinel, run: (*client).config,
			usage: "GET <pattern> [<pattern> ...] | SET <name> <value> [<name> <value> ...]", summary: "Reads or changes the monitor's settings."},
		{name: "info-cache", arity: -3, class: classSentinel, run: (*client).infoCache,
			usage: "<name> [<name> ...]", summary: "Returns each node's latest INFO."},
		{name: "is-master-down-by-addr", arity: 6, class: classSentinel, run: (*client).askVote,
			usage: "<host> <port> <epoch> <id>", summary: "Gives a Sentinel this monitor's verdict, and perhaps its vote."},
		{name: "pending-scripts", arity: 2, class: classSentinel, run: (*client).pendingScripts,
			summary: "Lists the scripts that run or wait to."},
		{name: "simulate-failure", arity: -3, class: classSentinel, run: (*client).simulateFailure,
			usage: "[CRASH-AFTER-ELECTION] [CRASH-AFTER-PROMOTION] [HELP]", summary: "Makes the monitor exit during its next failover."},
		{name: "debug", arity: -2, class: classSentinel, run: (*client).debug,
			usage: "[<timer> <milliseconds> ...]", summary: "Shows or changes the timers."},
		helpCommand("sentinel", classHelp),
	}
}

// withValkeyNames adds Valkey's aliases. An ACL rule for either name applies to both.
func withValkeyNames(commands []*command) []*command {
	aliases := map[string]string{
		"master":                  "primary",
		"masters":                 "primaries",
		"get-master-addr-by-name": "get-primary-addr-by-name",
		"is-master-down-by-addr":  "is-primary-down-by-addr",
	}
	var all []*command
	for _, cmd := range commands {
		all = append(all, cmd)
		if name, ok := aliases[cmd.name]; ok {
			alias := *cmd
			alias.name, alias.rightsOf = name, []string{"sentinel|" + cmd.name}
			cmd.rightsOf = []string{"sentinel|" + name}
			all = append(all, &alias)
		}
	}
	return all
}

// picketTable borrows the rights of SENTINEL's subcommands, which are all that an existing ACL can name.
func picketTable() []*command {
	return []*command{
		{name: "peer", arity: 2, class: classSentinel, run: (*client).peer, traits: handshake,
			rightsOf: []string{"sentinel", "sentinel|is-master-down-by-addr", "sentinel|is-primary-down-by-addr"},
			summary:  "Turns the connection into a link between monitors."},
		{name: "status", arity: 2, class: classSentinel, run: (*client).status, rightsOf: []string{"sentinel", "sentinel|masters", "sentinel|primaries"},
			summary: "Returns all that this monitor knows, as JSON."},
		{name: "adopt", arity: 5, class: classSentinel, run: (*client).adopt, traits: steers, rightsOf: []string{"sentinel", "sentinel|monitor"},
			usage: "<name> <host> <port>", summary: "Lets a stranger into a group as a replica, which overwrites its data."},
		{name: "forget", arity: 3, class: classSentinel, run: (*client).forget, traits: steers, rightsOf: []string{"sentinel", "sentinel|reset"},
			usage: "<address or id>", summary: "Drops a dead node or monitor."},
		{name: "recover", arity: -2, class: classSentinel, run: (*client).recoverCluster, traits: steers, rightsOf: []string{"sentinel", "sentinel|monitor"},
			usage: "[CONFIRM]", summary: "Describes, or carries out, the recovery of a cluster that has lost its majority."},
		{name: "plan", arity: -3, class: classSentinel, run: (*client).plan, rightsOf: []string{"sentinel", "sentinel|masters", "sentinel|primaries"},
			usage: "<name> [<host> <port>]", summary: "Describes, as JSON, what SENTINEL FAILOVER would do now."},
		{name: "pause", arity: 4, class: classSentinel, run: (*client).pauseGroups, traits: steers, rightsOf: []string{"sentinel", "sentinel|remove"},
			usage: "<pattern> <milliseconds>", summary: "Stops promotion, fencing and repair; with 0, until they are resumed."},
		{name: "resume", arity: 3, class: classSentinel, run: (*client).resumeGroups, traits: steers, rightsOf: []string{"sentinel", "sentinel|remove"},
			usage: "<pattern>", summary: "Ends a pause."},
		{name: "drain", arity: 3, class: classSentinel, run: (*client).drainHost, traits: steers, rightsOf: []string{"sentinel", "sentinel|failover"},
			usage: "<host>", summary: "Moves every master off a host, and keeps them off."},
		{name: "undrain", arity: 3, class: classSentinel, run: (*client).undrainHost, traits: steers, rightsOf: []string{"sentinel", "sentinel|failover"},
			usage: "<host>", summary: "Lets a host hold masters again."},
		helpCommand("picket", classHelp),
	}
}

func clientTable() []*command {
	return []*command{
		{name: "id", arity: 2, class: classConnection, run: (*client).clientID, summary: "Returns this connection's id."},
		{name: "info", arity: 2, class: classConnection, run: (*client).clientInfo, summary: "Describes this connection."},
		{name: "getname", arity: 2, class: classConnection, run: (*client).getName,
			summary: "Returns this connection's name."},
		{name: "setname", arity: 3, class: classConnection, run: (*client).setName, traits: quick,
			usage: "<name>", summary: "Names this connection."},
		{name: "setinfo", arity: 4, class: classConnection, run: (*client).setInfo, traits: quick,
			usage: "(LIB-NAME|LIB-VER) <value>", summary: "Records the client's library."},
		{name: "reply", arity: 3, class: classConnection, run: (*client).setReplyMode, traits: neverSilent,
			usage: "(ON|OFF|SKIP)", summary: "Turns replies on or off."},
		{name: "tracking", arity: -3, class: classConnection, run: (*client).setTracking,
			usage: "(ON|OFF) [REDIRECT <id>] [BCAST] [PREFIX <prefix> ...] [OPTIN] [OPTOUT] [NOLOOP]", summary: "Is only recorded: a monitor has no keys to track."},
		{name: "trackinginfo", arity: 2, class: classConnection, run: (*client).trackingInfo,
			summary: "Returns what TRACKING recorded."},
		{name: "caching", arity: 3, class: classConnection, run: (*client).caching,
			usage: "(YES|NO)", summary: "Is only checked against the tracking mode."},
		{name: "getredir", arity: 2, class: classConnection, run: (*client).getRedirect,
			summary: "Returns the id that TRACKING redirects to."},
		{name: "list", arity: -2, class: classClientAdmin, run: (*client).listClients,
			usage: "[TYPE <type> | ID <id> ...]", summary: "Describes connections."},
		{name: "kill", arity: -3, class: classClientAdmin, run: (*client).killClients,
			usage: "<ip:port> | (ID|ADDR|LADDR|TYPE|USER|MAXAGE|SKIPME) <value> ...", summary: "Closes connections."},
		{name: "no-evict", arity: 3, class: classClientAdmin, run: (*client).noEvict,
			usage: "(ON|OFF)", summary: "Is only recorded: no connection is evicted for memory."},
		{name: "pause", arity: -3, class: classClientAdmin, run: (*client).pauseClients,
			usage: "<milliseconds> [WRITE|ALL]", summary: "Holds back clients' commands."},
		{name: "unpause", arity: 2, class: classClientAdmin, run: (*client).unpauseClients, traits: handshake,
			summary: "Ends a pause."},
		{name: "unblock", arity: -3, class: classClientAdmin, run: (*client).unblock,
			usage: "<id> [TIMEOUT|ERROR]", summary: "Returns 0: no command here blocks."},
		helpCommand("client", classDocs),
	}
}

func aclTable() []*command {
	return []*command{
		{name: "whoami", arity: 2, class: classHarmless, run: (*client).whoAmI, summary: "Returns this connection's user."},
		{name: "cat", arity: -2, class: classHarmless, run: (*client).aclCategories,
			usage: "[<category>]", summary: "Lists the categories, or the commands in one."},
		{name: "genpass", arity: -2, class: classHarmless, run: (*client).generatePassword,
			usage: "[<bits>]", summary: "Returns a random password."},
		{name: "users", arity: 2, class: classAdmin, run: (*client).userNames, summary: "Lists the users' names."},
		{name: "list", arity: 2, class: classAdmin, run: (*client).userLines, summary: "Lists the users with their rules."},
		{name: "getuser", arity: 3, class: classAdmin, run: (*client).getUser,
			usage: "<user>", summary: "Describes a user."},
		{name: "setuser", arity: -3, class: classAdmin, run: (*client).setUser,
			usage: "<user> [<rule> ...]", summary: "Creates or changes a user."},
		{name: "deluser", arity: -3, class: classAdmin, run: (*client).deleteUsers,
			usage: "<user> [<user> ...]", summary: "Deletes users and closes their connections."},
		{name: "dryrun", arity: -4, class: classAdmin, run: (*client).dryRun,
			usage: "<user> <command> [<arg> ...]", summary: "Says whether a user may run a command."},
		{name: "log", arity: -2, class: classAdmin, run: (*client).aclLog,
			usage: "[<count> | RESET]", summary: "Lists or clears the latest refusals."},
		{name: "load", arity: 2, class: classAdmin, run: (*client).loadUsers, summary: "Reloads the ACL file."},
		{name: "save", arity: 2, class: classAdmin, run: (*client).saveUsers, summary: "Writes the ACL file."},
		helpCommand("acl", classHelp),
	}
}

func commandDocsTable() []*command {
	return []*command{
		{name: "count", arity: 2, class: classDocs, run: (*client).commandCount, summary: "Counts the commands."},
		{name: "list", arity: -2, class: classDocs, run: (*client).commandList,
			usage: "[FILTERBY (MODULE <name>|ACLCAT <category>|PATTERN <pattern>)]", summary: "Lists the commands' names."},
		{name: "info", arity: -2, class: classDocs, run: (*client).commandInfo,
			usage: "[<command> ...]", summary: "Returns arity, flags and categories."},
		{name: "docs", arity: -2, class: classDocs, run: (*client).commandDocs,
			usage: "[<command> ...]", summary: "Returns summaries."},
		{name: "getkeys", arity: -3, class: classDocs, run: (*client).commandKeys,
			usage: "<command> [<arg> ...]", summary: "Fails: no command here has keys."},
		{name: "getkeysandflags", arity: -3, class: classDocs, run: (*client).commandKeys,
			usage: "<command> [<arg> ...]", summary: "Fails: no command here has keys."},
		helpCommand("command", classDocs),
	}
}
