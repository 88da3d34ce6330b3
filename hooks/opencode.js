// An OpenCode plugin that tells mux what the agent does. mux loads it for one launch, from the
// run's folder, and the `hooks` of mux's OpenCode profile say what each event means.
import { spawnSync } from "node:child_process"
import { dirname, join } from "node:path"
import { fileURLToPath } from "node:url"

const script = join(dirname(fileURLToPath(import.meta.url)), "signal.sh")

export const Mux = async ({ client }) => {
  const subagents = new Set()
  let session, model, window
  let ending // How the turn under way will be said to have ended; undefined between turns.
  let compaction // "asked" or "running"
  let restatement

  // Waiting for the script keeps the events in order.
  const signal = (event, payload = {}, ...replies) =>
    spawnSync("/bin/sh", [script, event, ...replies], {
      input: JSON.stringify({ session_id: session, ...payload }),
      encoding: "utf8",
    }).stdout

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
      signal("Retrying", { text: status.message })
    } else if (type === "session.error" && error?.name !== "ContextOverflowError") {
      const why = { status: error?.data?.statusCode, text: error?.data?.message }
      if (compaction) signal("CompactFailed", why)
      compaction = undefined
      ending &&= error?.name === "MessageAbortedError" ? ["Interrupted"] : ["Failed", why]
    } else if (type === "session.compacted") {
      compaction = undefined
      const reply = signal("Compacted", {}, "restate")
      restatement = reply && JSON.parse(reply).hookSpecificOutput.additionalContext
    } else if (type === "session.idle" && ending) {
      signal(...ending)
      ending = undefined
    }
  }

  return {
    event: async ({ event: { type, properties: facts } }) => {
      const own = !subagents.has(facts?.sessionID)
      if (type === "session.created" && facts.info.parentID) subagents.add(facts.info.id)
      else if (type === "message.updated" && facts.info.time.completed) count(facts.info)
      else if (type === "permission.asked") signal("Permission", { text: facts.permission })
      else if (type === "question.asked") signal("Question")
      else if (/^(permission|question)\.(replied|rejected)$/.test(type)) {
        const refused = facts.reply === "reject" || type === "question.rejected"
        if (refused && own) ending &&= ["Interrupted"]
        else signal("Answered")
      } else if (own) onOwnEvent(type, facts)
    },

    "chat.message": async ({ sessionID }, { parts }) => {
      if (subagents.has(sessionID)) return
      if (session !== sessionID) restatement = undefined
      session = sessionID
      ending = ["Completed"]
      const typed = parts.filter((part) => part.type === "text" && !part.synthetic)
      signal("Prompt", { text: typed.map((part) => part.text).join("\n") })
    },

    "chat.params": async ({ sessionID, agent, model: chosen }) => {
      if (subagents.has(sessionID) || ["title", "compaction"].includes(agent)) return
      model = { providerID: chosen.providerID, modelID: chosen.id }
      window = chosen.limit.input || chosen.limit.context
      if (ending?.[0] === "Interrupted") ending = ["Completed"] // It goes on after a refusal.
    },

    "tool.execute.after": async ({ sessionID }) => {
      if (subagents.has(sessionID) || compaction) return
      if (signal("Boundary", {}, "compact")) {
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
