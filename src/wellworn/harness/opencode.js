// Wellworn's plugin for opencode. `wellworn setup` writes this file, and `--undo` removes it.
// It only passes events to the hook command, and puts the answers where the model reads them.
import { spawn } from "node:child_process"
import { homedir } from "node:os"
import { resolve } from "node:path"

const COMMAND = ["wellworn", "hook", "--harness", "opencode"]
const DATA = process.env.XDG_DATA_HOME || resolve(homedir(), ".local", "share")
const DATABASE = resolve(DATA, "opencode", process.env.OPENCODE_DB || "opencode.db")

// The hook keeps its own deadline. Whatever goes wrong, the answer is empty and the work goes on.
const run = (event) =>
  new Promise((done) => {
    const hook = spawn(COMMAND[0], COMMAND.slice(1), { stdio: ["pipe", "pipe", "ignore"] })
    const chunks = []
    hook.on("error", () => done(""))
    hook.on("close", () => done(Buffer.concat(chunks).toString()))
    hook.stdout.on("data", (chunk) => chunks.push(chunk))
    hook.stdin.on("error", () => {})
    hook.stdin.end(JSON.stringify(event))
  })
    .then((output) => JSON.parse(output).hookSpecificOutput.additionalContext)
    .catch(() => "")

export const Wellworn = async ({ directory }) => {
  const created = new Map() // The sessions that began in this process, each with its parent.
  const briefs = new Map() // What stands in each session's system prompt, as a promise.
  const captures = new Set()

  const root = (id) => (created.get(id) ? root(created.get(id)) : id)
  const send = (name, id, fields) => {
    const agent_id = created.get(id) ? id : undefined
    const place = { session_id: root(id), agent_id, cwd: directory, transcript_path: DATABASE }
    return run({ hook_event_name: name, ...place, ...fields })
  }
  const brief = (id) => {
    if (!briefs.has(id)) {
      const source = created.has(id) ? "startup" : "resume"
      briefs.set(id, send(created.get(id) ? "SubagentStart" : "SessionStart", id, { source }))
    }
    return briefs.get(id)
  }

  return {
    event: async ({ event: { type, properties } }) => {
      const id = properties?.sessionID ?? properties?.info?.id
      if (type === "session.created") created.set(id, properties.info.parentID)
      if (type === "session.compacted") briefs.set(id, send("SessionStart", id, { source: "compact" }))
      if (type === "session.idle") {
        const capture = send("Stop", id).finally(() => captures.delete(capture))
        captures.add(capture)
      }
    },
    dispose: async () => {
      await Promise.all(captures)
    },
    // A slash command is stored as what it expands to, which the user did not say.
    "command.execute.before": async ({ command, arguments: given }, { parts }) => {
      const typed = `/${command} ${given ?? ""}`.trim()
      for (const part of parts) if (part.type === "text") part.metadata = { ...part.metadata, typed }
    },
    "chat.message": async ({ sessionID }, { message, parts }) => {
      await brief(sessionID)
      const typed = parts.filter((part) => part.type === "text" && !part.synthetic)
      if (!typed.length || created.get(sessionID)) return // A subagent's task is not the user's.
      const prompt = typed.map((part) => part.metadata?.typed ?? part.text).join("\n")
      const text = await send("UserPromptSubmit", sessionID, { prompt })
      const id = `${parts.at(-1).id}w`
      if (text) parts.push({ id, sessionID, messageID: message.id, type: "text", synthetic: true, text })
    },
    "experimental.chat.system.transform": async ({ sessionID }, { system }) => {
      const text = sessionID && (await brief(sessionID))
      if (text) system.push(text)
    },
    "experimental.session.compacting": async ({ sessionID }) => {
      await send("PreCompact", sessionID)
    },
    "tool.execute.after": async ({ sessionID, tool, args }, result) => {
      if (typeof result?.output !== "string") return
      const tool_response = { output: result.output, exit: result.metadata?.exit }
      const text = await send("PostToolUse", sessionID, { tool_name: tool, tool_input: args, tool_response })
      if (text) result.output += `\n\n${text}`
    },
  }
}
