// The JSON of api/dashboard. The Go types are in dashboard.go, internal/status and sentinel/doctor.

/** @typedef {"healthy" | "warning" | "paused" | "fault" | "down" | "moving" | "unsure"} State */
/** @typedef {"good" | "warn" | "bad" | "info" | "plain"} Tone */

/**
 * @typedef {object} Page
 * @property {string} id
 * @property {{at: string, version: string, addr?: string}} inspection
 * @property {{id?: string, leader?: string, majority: boolean, seats?: Seat[]}} cluster
 * @property {string} user
 * @property {boolean} may_switch
 * @property {boolean} may_pause
 * @property {boolean} may_resume
 * @property {number} group_count
 * @property {Finding[]} findings
 * @property {number} finding_count
 * @property {Detail} [detail]
 * @property {Row[]} [rows]
 * @property {{group: string, operation: Operation}[]} [recent]
 */

/** @typedef {{monitor: string, addr?: string, alive: boolean}} Seat */
/** @typedef {{severity: string, group?: string, code: string, node?: string, detail: string, remedy?: string}} Finding */
/** @typedef {{name: string, state: State, master: string, epoch: number, replicas: number, linked: number, lag: number}} Row */
/** @typedef {{can_fail_over: boolean, obstacle?: string, node_losses: number, monitor_losses: number}} Outlook */
/** @typedef {{times: number[], bytes: Record<string, number[]>}} Lag */
/** @typedef {{group: Group, state: State, outlook: Outlook, lag: Lag}} Detail */
/** @typedef {{id: string, addr: string, connected: boolean, sentinel?: boolean, master_down?: boolean}} Peer */
/** @typedef {{node: string, repl_id?: string, offset: number, priority: number, reason: string}} Candidate */

/**
 * @typedef {object} Group
 * @property {string} name
 * @property {number} epoch
 * @property {Node} master
 * @property {Node[]} replicas
 * @property {Peer[]} peers
 * @property {number} voters
 * @property {number} needed
 * @property {boolean} current
 * @property {boolean} [paused]
 * @property {string} [paused_until]
 * @property {number} write_rate
 * @property {Operation[]} [history]
 */

/**
 * @typedef {object} Node
 * @property {string} addr
 * @property {boolean} connected
 * @property {string} [down_since]
 * @property {string} role
 * @property {string} [follows]
 * @property {boolean} link_up
 * @property {number} priority
 * @property {number} lag
 * @property {boolean} [promotable]
 * @property {boolean} [drained]
 * @property {string} [unfit]
 * @property {{version: string, syncing?: boolean}} [server]
 */

/**
 * @typedef {object} Operation
 * @property {number} epoch
 * @property {string} kind
 * @property {string} driver
 * @property {string} cause
 * @property {string} from
 * @property {string} [to]
 * @property {string} [outcome]
 * @property {string} [reason]
 * @property {{monitor: string, verdict: string}[]} [votes]
 * @property {Candidate[]} [candidates]
 * @property {string} [down]
 * @property {string} [agreed]
 * @property {string} [chosen]
 * @property {string} [promoted]
 * @property {string} [ended]
 */

export {};
