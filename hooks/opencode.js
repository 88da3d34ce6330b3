// An OpenCode plugin that tells mux what the agent does. mux loads it for one launch, from the
// run's folder, and the `hooks` of mux's OpenCode profile say what each event means.
import { AsyncLocalStorage } from "node:async_hooks"
import { spawnSync } from "node:child_process"
import { dirname, join } from "node:path"
import { fileURLToPath } from "node:url"

const script = join(dirname(fileURLToPath(import.meta.url)), "signal.sh")
const PROMPT_LAG = 300
// A handler may count down before it prompts. A timer that ends later than this is for another purpose.
const LONGEST_COUNTDOWN = 30_000
const { setTimeout, clearTimeout } = globalThis

// OpenCode has no stop hook. A plugin that wants a turn to go on sends a prompt when it hears that
// the session is idle, and OpenCode neither waits for such handlers nor reports them. But it looks
// each hook up on every plugin in turn, so a getter that they inherit gets to see them all.
const LOOKED_UP = ["chat.message", "chat.params", "chat.headers", "experimental.text.complete"]
const isIdle = ({ type, properties }) =>
  type === "session.idle" || (type === "session.status" && properties.status.type === "idle")

const callIn = ({ permission, metadata, patterns }) => ({
  tool_name: permission,
  tool_input: { command: metadata?.command, path: patterns?.join(", ") },
})
const contextIn = (reply) => reply && JSON.parse(reply).hookSpecificOutput.additionalContext

// Calls `follow` with a promise for each timer that is set within the context.
const followTimers = (context, follow) => {
  const enders = new WeakMap()
  globalThis.setTimeout = new Proxy(setTimeout, {
    apply(_, __, [callback, delay, ...rest]) {
      const idleAt = context.getStore()
      const follows = idleAt && Date.now() + (delay || 0) < idleAt + LONGEST_COUNTDOWN
      if (!follows || typeof callback !== "function") return setTimeout(callback, delay, ...rest)
      const { promise, resolve } = Promise.withResolvers()
      const timer = setTimeout(async () => {
        try {
          await callback.apply(timer, rest)
        } finally {
          resolve()
        }
      }, delay)
      enders.set(timer, resolve)
      follow(promise, idleAt)
      return timer
    },
  })
  globalThis.clearTimeout = (timer) => {
    enders.get(timer)?.()
    clearTimeout(timer)
  }
}

const followIdleHandlers = (follow) => {
  const seen = new WeakSet()
  const context = new AsyncLocalStorage()
  followTimers(context, follow)
  const wrap = (plugin) => {
    if (seen.has(plugin) || typeof plugin.event !== "function") return
    seen.add(plugin)
    const handler = plugin.event
    Reflect.set(plugin, "event", function (input) {
      if (!(input?.event && isIdle(input.event))) return handler.call(this, input)
      const idleAt = Date.now()
      const result = context.run(idleAt, () => handler.call(this, input))
      follow(result, idleAt)
      return result
    })
  }
  for (const name of LOOKED_UP) {
    Object.defineProperty(Object.prototype, name, {
      configurable: true,
      get() {
        wrap(this)
      },
      set(value) {
        Object.defineProperty(this, name, { value, writable: true, enumerable: true, configurable: true })
      },
    })
  }
}

export const Mux = async ({ client, directory }) => {
  const subagents = new Set()
  const atWork = new Set() // Subagents, and other plugins' handlers for an idle session.
  let isAtRest = false
  let isHeld = false
  let promptedAt = 0
  let timer
  let session, speaker, model, window
  let ending // The signal to send when the current turn ends; undefined between turns.
  let compaction // "asked" or "running"
  let restatement

  // Waiting for the script keeps the events in order.
  const signal = (event, payload = {}, ...replies) =>
    spawnSync("/bin/sh", [script, event, ...replies], {
      input: JSON.stringify({ session_id: session, cwd: directory, ...payload }),
      encoding: "utf8",
    }).stdout

  // The delay lets a prompt arrive that was sent without waiting for it.
  const endIfOver = () => {
    clearTimeout(timer)
    timer = setTimeout(() => {
      if (!(isAtRest && ending)) return
      const wasHeld = isHeld
      isHeld = atWork.size > 0 && ending[0] === "Completed"
      if (isHeld) {
        signal("Held")
        signal("Stopping", ending[1])
        return
      }
      if (wasHeld) signal("Released")
      signal(...ending)
      ending = undefined
    }, PROMPT_LAG)
  }

  followIdleHandlers((result, idleAt) => {
    // A turn that a handler has begun runs in its context, and sets timers of its own.
    if (!(result instanceof Promise) || idleAt < promptedAt) return
    const settle = () => atWork.delete(result) && endIfOver()
    atWork.add(result)
    result.then(settle, settle)
  })

  const count = ({ id, sessionID, summary, tokens, cost }) => {
    const input = tokens.input + tokens.cache.read + tokens.cache.write
    // The call that writes a summary still reads the old, full context.
    const used = summary || subagents.has(sessionID) ? undefined : input
    const output = tokens.output + tokens.reasoning
    if (input) signal("Usage", { id, used, window, input, output, cost })
  }

  const onOwnEvent = (type, { part, status, error }) => {
    if (type === "message.part.updated" && part.type === "text" && part.time?.end) {
      if (ending?.[0] === "Completed" && !compaction) ending = ["Completed", { text: part.text }]
    } else if (type === "session.status" && status.type === "retry") {
      signal("Retrying", { text: status.message, until: Math.ceil(status.next / 1000) })
    } else if (type === "session.error" && error?.name !== "ContextOverflowError") {
      const why = { status: error?.data?.statusCode, text: error?.data?.message }
      if (compaction) signal("CompactFailed", why)
      compaction = undefined
      ending &&= error?.name === "MessageAbortedError" ? ["Interrupted"] : ["Failed", why]
    } else if (type === "session.compacted") {
      compaction = undefined
      restatement = contextIn(signal("Compacted", {}, "restate"))
    } else if (type === "session.status") {
      isAtRest = status.type === "idle"
      if (isAtRest) endIfOver()
    }
  }

  return {
    event: async ({ event: { type, properties: facts } }) => {
      const own = !subagents.has(facts?.sessionID)
      if (type === "session.created" && facts.info.parentID) subagents.add(facts.info.id)
      else if (type === "message.updated" && facts.info.time.completed) count(facts.info)
      else if (type.startsWith("permission.") && process.env.MUX_APPROVES_ALL) return
      else if (type === "permission.asked") signal("Permission", callIn(facts))
      else if (type === "question.asked") signal("Question", { text: facts.questions?.[0]?.question })
      else if (/^(permission|question)\.(replied|rejected)$/.test(type)) {
        const refused = facts.reply === "reject" || type === "question.rejected"
        if (refused && own) ending &&= ["Interrupted"]
        else signal("Answered")
      } else if (own) onOwnEvent(type, facts)
      else if (type === "session.status" && facts.status.type !== "idle") atWork.add(facts.sessionID)
      else if (type === "session.status" && atWork.delete(facts.sessionID)) endIfOver()
    },

    "chat.message": async ({ sessionID, variant }, { message, parts }) => {
      if (subagents.has(sessionID)) return
      speaker = { agent: message.agent, model: message.model, variant }
      if (isAtRest && ending && ending[0] !== "Completed") signal(...ending)
      if (session !== sessionID) restatement = undefined
      session = sessionID
      ending = ["Completed"]
      isAtRest = false
      promptedAt = Date.now()
      const typed = parts.filter((part) => part.type === "text" && !part.synthetic)
      signal("Prompt", { text: typed.map((part) => part.text).join("\n") })
    },

    "chat.params": async ({ sessionID, agent, model: chosen }) => {
      if (subagents.has(sessionID) || ["title", "compaction"].includes(agent)) return
      model = { providerID: chosen.providerID, modelID: chosen.id }
      window = chosen.limit.input || chosen.limit.context
      if (ending?.[0] === "Interrupted") ending = ["Completed"] // It goes on after a refusal.
    },

    "tool.execute.before": async ({ sessionID, tool }, { args }) => {
      if (!subagents.has(sessionID)) signal("Tool", { tool_name: tool, tool_input: args })
    },

    "tool.execute.after": async ({ sessionID }) => {
      if (subagents.has(sessionID) || compaction) return
      const reply = signal("Boundary", {}, "compact", "steer")
      if (reply && JSON.parse(reply).hookSpecificOutput) {
        // The turn reads it at its next step. A message also chooses the agent and the model.
        const body = { ...speaker, noReply: true, parts: [{ type: "text", text: contextIn(reply) }] }
        await client.session.prompt({ path: { id: sessionID }, body })
      } else if (reply) {
        compaction = "asked"
        // With `auto`, it compacts at its next step and then goes on. Awaiting it would deadlock.
        client.session.summarize({ path: { id: sessionID }, body: { ...model, auto: true } })
      }
    },

    "experimental.session.compacting": async ({ sessionID }) => {
      if (subagents.has(sessionID)) return
      compaction = "running"
      signal("Compacting")
    },

    "experimental.chat.system.transform": async ({ sessionID }, { system }) => {
      if (restatement && sessionID === session) system.push(restatement)
    },
  }
}
