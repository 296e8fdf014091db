package integration

// conversations are sent to Picket and to the releases of Sentinel that have them, each on a new connection.
// Each puts back what it changes.
var conversations = []struct {
	releases release
	commands []string
}{
	{allReleases, []string{
		`PING; PING a b; ; PiNg & AUTH default "two words" & ping`,
		`ROLE; ROLE x`,
		`GET key; SELECT 0; ECHO x; CONFIG GET *; MULTI; PUBSUB CHANNELS; CLUSTER INFO; SLOWLOG GET; no-such`,
		`AUTH x; AUTH default x; AUTH nobody x; AUTH a b c; AUTH`,
		`HELLO; HELLO 4; HELLO x; HELLO 3 AUTH nobody x; HELLO 3 AUTH default; HELLO 2 SETNAME app; CLIENT GETNAME`,
		`INFO no-such; INFO replication`,
		`PING "unbalanced`,
		`*1 & PING`,
		`*1 & $-5`,
		`*x`,

		`SUBSCRIBE +sdown +odown; PSUBSCRIBE *-master; PING; SENTINEL MYID; UNSUBSCRIBE +sdown other; UNSUBSCRIBE; PUNSUBSCRIBE; PING`,
		`UNSUBSCRIBE; PUNSUBSCRIBE; SUBSCRIBE; PSUBSCRIBE; SUBSCRIBE a a`,
		`PUBLISH channel x; PUBLISH __sentinel__:hello malformed; PUBLISH x`,

		`CLIENT GETNAME; CLIENT SETNAME app; CLIENT GETNAME; CLIENT SETNAME "a b"; CLIENT SETNAME ""; CLIENT GETNAME`,
		`CLIENT KILL ID 999999; CLIENT KILL 127.0.0.1:1; CLIENT KILL TYPE x; CLIENT KILL USER nobody; CLIENT KILL SKIPME x`,
		`CLIENT REPLY SKIP & ROLE & PING; CLIENT REPLY OFF & PING & CLIENT REPLY ON; CLIENT REPLY x`,
		`CLIENT GETREDIR; CLIENT CACHING YES; CLIENT TRACKING ON OPTIN; CLIENT CACHING YES; CLIENT CACHING NO; CLIENT TRACKINGINFO; CLIENT TRACKING OFF`,
		`CLIENT TRACKING x; CLIENT TRACKING ON PREFIX a; CLIENT TRACKING ON OPTIN OPTOUT; CLIENT TRACKING ON REDIRECT 999999`,
		`CLIENT PAUSE x; CLIENT PAUSE -1; CLIENT PAUSE 1 x; CLIENT UNPAUSE; CLIENT UNBLOCK 999999; CLIENT LIST TYPE x`,

		`ACL WHOAMI; ACL USERS; ACL GETUSER nobody; ACL DELUSER nobody; ACL DELUSER default; ACL CAT no-such; ACL GENPASS 0`,
		`ACL SETUSER app no-such-rule; ACL SETUSER app +no-such; ACL USERS`,
		`ACL SETUSER app on >secret resetchannels &+sdown +acl +subscribe; AUTH app wrong; AUTH app secret; ACL WHOAMI; SENTINEL MASTERS; SUBSCRIBE +odown; ` +
			`AUTH default x; ACL DELUSER app`,

		`SENTINEL; SENTINEL MYID; sentinel myid`,
		`SENTINEL GET-MASTER-ADDR-BY-NAME mymaster; SENTINEL GET-MASTER-ADDR-BY-NAME MYMASTER`,
		`SENTINEL MASTER mymaster; SENTINEL MASTERS`,
		`SENTINEL REPLICAS mymaster; SENTINEL SLAVES mymaster`,
		`SENTINEL SENTINELS mymaster`,
		`SENTINEL MASTER x; SENTINEL REPLICAS x; SENTINEL SENTINELS x; SENTINEL CKQUORUM x; SENTINEL FAILOVER x; SENTINEL REMOVE x; SENTINEL SET x quorum 1`,
		`SENTINEL CKQUORUM mymaster; SENTINEL SET mymaster quorum 3; SENTINEL CKQUORUM mymaster; SENTINEL SET mymaster quorum 2`,
		`SENTINEL FLUSHCONFIG; SENTINEL PENDING-SCRIPTS; SENTINEL RESET no-such*; SENTINEL INFO-CACHE x`,
		`SENTINEL SIMULATE-FAILURE x`,
		`SENTINEL IS-MASTER-DOWN-BY-ADDR 127.0.0.1 PORT 0 *; SENTINEL IS-MASTER-DOWN-BY-ADDR 127.0.0.1 CLOSED 0 *; ` +
			`SENTINEL IS-MASTER-DOWN-BY-ADDR 127.0.0.1 x 0 *; SENTINEL IS-MASTER-DOWN-BY-ADDR 127.0.0.1 PORT x *`,

		`SENTINEL MONITOR other 127.0.0.1 CLOSED 5; SENTINEL GET-MASTER-ADDR-BY-NAME other; SENTINEL REPLICAS other; SENTINEL SENTINELS other; ` +
			`SENTINEL RESET oth*; SENTINEL REMOVE other; SENTINEL GET-MASTER-ADDR-BY-NAME other`,
		`SENTINEL MONITOR other 127.0.0.1 CLOSED 0; SENTINEL MONITOR other 127.0.0.1 CLOSED x; SENTINEL MONITOR other 127.0.0.1 x 1; ` +
			`SENTINEL MONITOR other localhost CLOSED 1`,
		`SENTINEL SET mymaster failover-timeout 1234 parallel-syncs 7; SENTINEL MASTER mymaster; SENTINEL SET mymaster failover-timeout 180000 parallel-syncs 1`,
		`SENTINEL SET mymaster parallel-syncs 2 quorum x; SENTINEL MASTER mymaster; SENTINEL SET mymaster parallel-syncs 1`,
		`SENTINEL SET mymaster quorum 0; SENTINEL SET mymaster down-after-milliseconds -1; SENTINEL SET mymaster failover-timeout 1s; SENTINEL SET mymaster parallel-syncs 0`,
		`SENTINEL SET mymaster no-such 1; SENTINEL SET mymaster quorum 2 quorum; SENTINEL SET mymaster rename-command PING; SENTINEL SET mymaster rename-command PING ""`,
		`SENTINEL SET mymaster notification-script /bin/sh; SENTINEL SET mymaster client-reconfig-script /bin/sh`,

		`SENTINEL CONFIG GET announce-*; SENTINEL CONFIG GET sentinel-*; SENTINEL CONFIG GET no-such`,
		`SENTINEL CONFIG SET resolve-hostnames yes; SENTINEL CONFIG GET RESOLVE-hostnames; SENTINEL CONFIG SET resolve-hostnames no`,
		`SENTINEL CONFIG SET resolve-hostnames maybe; SENTINEL CONFIG SET announce-port 70000; SENTINEL CONFIG SET announce-port x`,
	}},
	{since7, []string{
		`PING "two words"; SUBSCRIBE +sdown; PING x`,
		`SENTINEL no-such; CLIENT no-such; ACL no-such; COMMAND no-such; CLIENT NO-TOUCH ON; CLIENT; ACL`,
		`SENTINEL MASTER; SENTINEL MASTERS x; SENTINEL MYID x; SENTINEL GET-MASTER-ADDR-BY-NAME; SENTINEL MONITOR a b c; SENTINEL SET mymaster quorum; ` +
			`SENTINEL RESET; SENTINEL CKQUORUM; SENTINEL FAILOVER; SENTINEL INFO-CACHE; SENTINEL FLUSHCONFIG x`,
		`SENTINEL SIMULATE-FAILURE HELP`,
		`SENTINEL MONITOR mymaster 127.0.0.1 CLOSED 1; SENTINEL MONITOR other 127.0.0.1 70000 1`,
		`SENTINEL SET mymaster master-reboot-down-after-period 0; SENTINEL SET mymaster master-reboot-down-after-period -1`,
		`SENTINEL DEBUG; SENTINEL DEBUG tilt-period 20000; SENTINEL DEBUG; SENTINEL DEBUG tilt-period 30000`,
		`SENTINEL DEBUG no-such 1; SENTINEL DEBUG ping-period x; SENTINEL DEBUG ping-period 0; SENTINEL DEBUG ping-period`,
		`CLIENT NO-EVICT ON; CLIENT NO-EVICT OFF; CLIENT NO-EVICT x; CLIENT SETNAME; CLIENT ID x`,
		`COMMAND INFO no-such; COMMAND DOCS no-such; COMMAND GETKEYS ping x; COMMAND LIST FILTERBY PATTERN ro*; COMMAND LIST x`,
		`ACL SETUSER app on -@all +ping; ACL DRYRUN app ping; ACL DRYRUN nobody ping; ACL DRYRUN app no-such; ACL DELUSER app`,
		`ACL LOG RESET; ACL LOG; ACL LOG x`,
		`SHUTDOWN x`,
	}},
	{since8, []string{
		`CLIENT SETINFO LIB-NAME app; CLIENT SETINFO LIB-VER "1 2"; CLIENT SETINFO x y`,
		`SENTINEL CONFIG GET *; SENTINEL CONFIG GET log* *level announce-port; SENTINEL CONFIG x y; SENTINEL CONFIG GET`,
		`SENTINEL CONFIG SET loglevel warning announce-hostnames yes; SENTINEL CONFIG GET *; SENTINEL CONFIG SET loglevel notice announce-hostnames no`,
		`SENTINEL CONFIG SET no-such 1; SENTINEL CONFIG SET loglevel x; SENTINEL CONFIG SET loglevel debug loglevel debug; ` +
			`SENTINEL CONFIG SET loglevel debug announce-port; SENTINEL CONFIG GET loglevel`,
		`ACL LOG RESET; auth nobody x; ACL LOG`,
	}},
	{redis8, []string{
		`ACL LIST; ACL GETUSER default; ACL LOAD; ACL SAVE`,
		`ACL SETUSER app on >secret &+sdown -@all +ping +sentinel|masters; ACL GETUSER app; ACL DRYRUN app role; ACL DELUSER app`,
		`COMMAND INFO role auth subscribe sentinel|masters`,
		`SENTINEL MONITOR "new\nline" 127.0.0.1 CLOSED 1`,
	}},
	{valkey, []string{
		`SENTINEL PRIMARY mymaster; SENTINEL PRIMARIES; SENTINEL GET-PRIMARY-ADDR-BY-NAME mymaster; SENTINEL PRIMARY`,
		`SENTINEL IS-PRIMARY-DOWN-BY-ADDR 127.0.0.1 PORT 0 *; SENTINEL SET mymaster primary-reboot-down-after-period 0`,
		`SENTINEL FAILOVER mymaster x; SENTINEL FAILOVER x COORDINATED`,
	}},
}
